/* A descriptor is built in, exported by a module that is opened with dlopen, or given by the
 * caller. The .NET ("managed") loader is a module of berth's own. Unless it has a section, it is
 * opened only when a request needs it. */
#include "loader.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/paths.h"
#include "base/sized_struct.h"
#include "base/text.h"
#include "berth_loader.h"
#include "builtin.h"
#include "config.h"
#include "context/events.h"
#include "context/frame.h"
#include "context/runtime.h"
#include "elf/symbols.h"
#include "installed.h"
#include "loader_setup.h"
#include "object/detach.h"
#include "object/object.h"
#include "request.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define DESCRIPTOR "berth_loader_module"
#define MANAGED "dotnet"

const char *const builtin_loader_names[] = {"path", "source", MANAGED, "system", NULL};

struct loader *loader_new(const char *name) {
    struct loader *loader = calloc(1, sizeof *loader);
    if (!loader)
        return NULL;
    loader->name = strdup(name);
    loader->references = 1;
    pthread_mutex_init(&loader->opening, NULL);
    if (loader->name)
        return loader;
    free(loader);
    return NULL;
}

/* A loader's module is never closed: nothing watches what it leaves in the process. */
void loader_free(struct loader *loader) {
    if (loader->opened && loader->functions.close)
        guarded(loader->owner, loader->functions.close, loader->state);
    list_free_with_items(&loader->strings);
    pthread_mutex_destroy(&loader->opening);
    free(loader->name);
    free(loader->origin);
    free(loader);
}

static berth_status adopt(struct loader *loader, const berth_loader *descriptor) {
    if (descriptor->size > sizeof *descriptor)
        return fail(BERTH_BAD_CONFIG,
                    "its descriptor is too new: it has %zu bytes, and berth %s knows %zu",
                    descriptor->size, berth_version(), sizeof *descriptor);
    if (!HAS_MEMBER(descriptor, berth_loader, resolve) || descriptor->size % sizeof(void *))
        return fail(BERTH_BAD_CONFIG,
                    "its descriptor's size is %zu; set it to sizeof(berth_loader)",
                    descriptor->size);
    if (!descriptor->resolve)
        return fail(BERTH_BAD_CONFIG, "its descriptor has no resolve function");
    memcpy(&loader->functions, descriptor, descriptor->size);
    return BERTH_OK;
}

/* The file is checked before dlopen. That would crash on a truncated file, and would run the
 * constructors of a library that is no loader. */
static berth_status adopt_module(struct loader *loader, const char *path,
                                 enum config_snapshot snapshot) {
    struct object_result file = {0};
    berth_status status = object_read(path, SNAPSHOT_NO, &file);
    if (status || !file.object)
        return status ? status : fail(BERTH_BAD_CONFIG, "cannot load %s: %s", path, file.reason);
    bool is_loader = elf_find(&file.object->elf, DESCRIPTOR, NULL) != NULL;
    void *module = NULL;
    if (is_loader)
        module = object_wants_snapshot(file.object->real_path, snapshot)
                     ? dlopen_detached(path, &file.object->elf)
                     : dlopen(path, RTLD_NOW | RTLD_LOCAL);
    object_free(file.object);
    if (!is_loader)
        return fail(BERTH_BAD_CONFIG, "%s is not a loader: it does not export " DESCRIPTOR, path);
    const berth_loader *descriptor = module ? dlsym(module, DESCRIPTOR) : NULL;
    return descriptor ? adopt(loader, descriptor) : fail(BERTH_BAD_CONFIG, "%s", dlerror());
}

static berth_status adopt_managed(struct loader *loader) {
    char *path = installed_module(MANAGED ".so");
    if (!path && is_failure_to_look(errno))
        return fail_system("cannot look for the loader of .NET programs");
    berth_status status =
        path ? adopt_module(loader, path, SNAPSHOT_NO)
             : fail(BERTH_BAD_MODULE,
                    "this berth has no loader for .NET programs (lib/berth/" MANAGED ".so); "
                    "install a .NET SDK, set DOTNET_ROOT, and build berth again");
    free(path);
    return status;
}

static bool is_builtin(const char *name) {
    for (const char *const *builtin = builtin_loader_names; *builtin; builtin++)
        if (config_same_word(name, *builtin))
            return true;
    return false;
}

static berth_status adopt_builtin(struct loader *loader, const char *name) {
    if (config_same_word(name, MANAGED))
        return adopt_managed(loader);
    loader->is_system = config_same_word(name, "system");
    if (loader->is_system)
        return adopt(loader, &system_loader);
    return adopt(loader, config_same_word(name, "path") ? &path_loader : &source_loader);
}

static berth_status adopt_setting(struct loader *loader, const berth_runtime *runtime,
                                  const struct setting *module) {
    const char *name = module ? module->value : loader->name;
    if (is_builtin(name))
        return adopt_builtin(loader, name);
    if (!module || !*name)
        return fail(BERTH_BAD_CONFIG, "it needs 'module = FILE', or a built-in's name there: "
                                      "path, source, " MANAGED " or system");
    char *path = config_setting_path(module);
    if (path)
        runtime_tell(runtime, NULL, BERTH_EVENT_INPUT, path, 0);
    berth_status status =
        path ? adopt_module(loader, path, runtime->config.snapshot) : fail_memory();
    free(path);
    return status;
}

berth_status loader_open_configured(struct loader *loader, const berth_runtime *runtime) {
    char section[64] = CONFIG_LOADER_PREFIX;
    strncat(section, loader->name, sizeof section - sizeof CONFIG_LOADER_PREFIX);
    const struct setting *heading = config_find(&runtime->config, section, "", 0);
    const struct setting *module = config_find(&runtime->config, section, "module", 0);
    loader->origin = heading ? text_format("%s:%u: ", heading->origin, heading->line) : strdup("");
    if (!loader->origin)
        return fail_memory();
    if (!heading && strcmp(loader->name, MANAGED) == 0)
        return BERTH_OK;
    berth_status status = adopt_setting(loader, runtime, module);
    const struct setting *blamed = module ? module : heading;
    if (status && blamed && status != BERTH_LIMIT)
        return fail(BERTH_BAD_CONFIG, "%s:%u: loader %s: %s", blamed->origin, blamed->line,
                    loader->name, berth_error());
    return status ? status : loader_set_up(loader, &runtime->config, section);
}

berth_status loader_open_given(struct loader *loader, const berth_loader *descriptor,
                               const char *const *keys) {
    struct config config = {0};
    berth_status status = (loader->origin = strdup("")) ? BERTH_OK : fail_memory();
    if (!status && adopt(loader, descriptor) != BERTH_OK)
        status = fail(BERTH_INVALID, "loader %s: %s", loader->name, berth_error());
    if (!status && !config_load_keys(&config, CONFIG_LOADER_PREFIX, keys))
        status = config.error ? fail(BERTH_INVALID, "%s", config.error) : fail_memory();
    status = status ? status : loader_set_up(loader, &config, CONFIG_LOADER_PREFIX);
    config_free(&config);
    return status;
}

/* All that the rest of berth knows of .NET: the names of its files. */
berth_status loader_wake(struct loader *loader, const berth_request *request) {
    const char *suffix = strrchr(request->name, '.');
    if (request->kind == BERTH_REQUEST_FILE || request->needed_by || !suffix ||
        (!config_same_word(suffix, ".dll") && !config_same_word(suffix, ".exe")))
        return BERTH_NOT_FOUND;
    mutex_lock_against_forks(&loader->opening);
    berth_status status = loader->opened ? BERTH_OK : adopt_managed(loader);
    if (!status && !loader->opened)
        status = loader_set_up(loader, &(struct config){0}, "");
    mutex_unlock_for_forks(&loader->opening);
    return status;
}
