/* Implements berth_launch, the calls by which such a loader finds files and loads native libraries.
 * A context keeps a list of its launches, and cannot unload until their loaders have let go of
 * them. */
#include "launch.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/text.h"
#include "berth_loader.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/holds.h"
#include "context/resource.h"
#include "glibc/libraries.h"
#include "image/image.h"
#include "image/initializers.h"
#include "image/link.h"
#include "image/module.h"
#include "load/driver.h"
#include "program.h"
#include "resolve/loader.h"
#include "resolve/plan.h"
#include "resolve/request.h"
#include "resolve/resolution.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static berth_answer answer_for(berth_status status) {
    if (status == BERTH_NOT_FOUND)
        return BERTH_DECLINED;
    return status ? BERTH_FAILED : BERTH_FOUND;
}

static berth_answer find_file(berth_launch *public, const char *name,
                              void (*use)(const char *, const void *, size_t, void *), void *user) {
    struct context *context = ((struct launch *)public)->context;
    struct resolution found = {0};
    if (!name || !use || !context_enter(context))
        return answer_for(fail(BERTH_CLOSED, "the context is unloading, or an argument is NULL"));
    berth_status status =
        resolve(context, &(struct query){.name = name, .kind = BERTH_REQUEST_FILE}, &found);
    if (!status)
        use(found.path, found.bytes, found.size, user);
    resolution_free(&found);
    context_leave(context);
    return answer_for(status);
}

static berth_answer load_with(berth_launch *public, const char *name, void **handle,
                              void *(*handle_of)(const struct module *)) {
    if (!name || !*name || !handle)
        return answer_for(
            fail(BERTH_INVALID, "loading a library needs a name and a handle to set"));
    struct driver driver = {{.name = name, .lazy = true}};
    berth_status status = driver_load_for_code(&driver, ((struct launch *)public)->context);
    driver_free(&driver);
    if (!status && !(*handle = handle_of(driver.root)))
        status = fail_memory();
    return answer_for(status);
}

static berth_answer load_library(berth_launch *public, const char *name, void **handle) {
    return load_with(public, name, handle, module_real_handle);
}

/* A glibc handle with a reference of its own, so that the program's dlclose does not drop
 * berth's. */
static void *counted_handle(const struct module *module) {
    struct link_map *map = NULL;
    if (module->sharing != BERTH_MODULE_SHARED)
        return libc_dlopen(module->image->name, RTLD_LAZY | RTLD_NOLOAD);
    dlinfo(module_real_handle(module), RTLD_DI_LINKMAP, &map);
    return libc_dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
}

static berth_answer open_library(berth_launch *public, const char *name, void **handle) {
    return load_with(public, name, handle, counted_handle);
}

static const char *last_error(berth_launch *public) {
    (void)public;
    return berth_error();
}

static berth_answer PRINTF(2, 3) fail_launch(berth_launch *public, const char *format, ...) {
    char *reason = NULL;
    va_list arguments;
    va_start(arguments, format);
    text_replace(&reason, format, arguments);
    va_end(arguments);
    free(atomic_exchange(&((struct launch *)public)->failure, reason));
    return BERTH_FAILED;
}

const char *launch_failure(struct launch *launch) {
    char *reason = atomic_exchange(&launch->failure, NULL);
    error_set("%s", reason ? reason : "its loader gave no reason");
    free(reason);
    return berth_error();
}

static _Atomic(struct launch *) *first_of(const struct context *context) {
    return resource_state(context, &launch_resource);
}

struct launch *launches_of(const struct context *context) {
    return *first_of(context);
}

static void launch_free(struct launch *launch) {
    resolution_free(&launch->claim);
    free(launch->failure);
    free(launch->name);
    free(launch);
}

/* The claim's reference to the loader counts as a call into the loader's owner. The loader is
 * needed until the unload, so that call is exchanged for a hold, which can name who holds the
 * owner. A context does not hold itself. */
static berth_status attach_locked(struct launch *launch) {
    struct context *owner = launch->claim.runner->owner;
    _Atomic(struct launch *) *link = resource_use(launch->context, &launch_resource);
    berth_status status = owner && owner != launch->context
                              ? context_depend_locked(launch->context, owner, HOLD_LOADER_USER)
                              : BERTH_OK;
    if (status)
        return status;
    while (*link)
        link = &(*link)->next;
    *link = launch;
    if (owner)
        owner->life.calls--;
    return BERTH_OK;
}

berth_status launch_begin(struct context *context, struct resolution *claim, const char *name,
                          struct launch **out) {
    struct launch *launch = malloc(sizeof *launch);
    if (!launch)
        return fail_memory();
    *launch = (struct launch){{sizeof(berth_launch), claim->path, launch->library_argv, 0, 0, NULL,
                               find_file, load_library, last_error, fail_launch, open_library},
                              context,
                              *claim,
                              .name = strdup(name),
                              .library_argv = {claim->path}};
    *claim = (struct resolution){0};
    lock();
    berth_status status = launch->name ? attach_locked(launch) : fail_memory();
    unlock();
    if (status)
        launch_free(launch);
    *out = status ? NULL : launch;
    return status;
}

struct running {
    struct launch *launch;
    berth_answer answer;
};

static void call_run(void *argument) {
    struct running *running = argument;
    const struct loader *loader = running->launch->claim.runner;
    running->answer = loader->functions.run(loader->state, &running->launch->public);
}

berth_status launch_run(struct program *program, struct arguments arguments, int *exit_code) {
    struct step *step = program->driver.plan.steps.items[0];
    struct running running = {0};
    berth_status status = launch_begin(program->context, &step->resolution, "", &running.launch);
    if (status)
        return status;
    berth_launch *public = &running.launch->public;
    public->argv = (const char *const *)arguments.words;
    public->flags = program->options.flags & BERTH_RUN_FINAL ? BERTH_LAUNCH_FINAL : 0;
    /* No frame: exit() must not jump over a foreign runtime, so there it ends the process. */
    call_without_frames(call_run, &running);
    *exit_code = public->exit_code;
    if (running.answer == BERTH_FOUND)
        return BERTH_OK;
    return fail(BERTH_BAD_MODULE, "cannot run %s: %s", path_for_people(public->path),
                launch_failure(running.launch));
}

/* Asks the launch's loader to let go. If something remains, that becomes the context's obstacle. */
static bool try_release(struct launch *launch) {
    const struct loader *loader = launch->claim.runner;
    launch->is_released = true;
    const char *remains =
        loader->functions.unload ? loader->functions.unload(loader->state, &launch->public) : NULL;
    if (remains)
        context_set_obstacle(launch->context, 0,
                             text_format("loader %s: %s", loader->name, remains));
    return !remains;
}

/* Every launch is asked, even after one has stayed, since a later one may be what holds it. */
static bool release_launches(struct context *context) {
    for (_Atomic(struct launch *) *link = first_of(context); *link;) {
        struct launch *launch = *link;
        if (!try_release(launch)) {
            link = &launch->next;
            continue;
        }
        lock();
        *link = launch->next;
        if (launch->claim.runner->owner)
            launch->claim.runner->owner->life.calls++; /* loader_release will end this call */
        unlock();
        launch_free(launch);
    }
    return !*first_of(context);
}

const struct resource launch_resource = {RESOURCE_STATE(struct launch *),
                                         .let_go = release_launches};
