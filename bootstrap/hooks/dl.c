/* dlopen and its kin, inside a context. A handle is the module's link_map, as it is for glibc. A
 * module stays until its context goes, so dlclose does nothing. */
#include "dl.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/thread_end.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "context/modules.h"
#include "glibc/libraries.h"
#include "image/copies.h"
#include "image/hook.h"
#include "image/link_errors.h"
#include "image/module.h"
#include "load/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static THREAD_LOCAL char *pending_error; /* for the next dlerror */
static THREAD_LOCAL char *shown_error;   /* the one that dlerror gave last */

static void free_errors(void) {
    free(pending_error);
    free(shown_error);
    pending_error = shown_error = NULL;
}

/* Takes over the message. */
static void *fail_with(char *message) {
    static const struct thread_end freeing = {THREAD_END_MEMORY, free_errors};
    if (message)
        at_thread_end(&freeing);
    free(pending_error);
    pending_error = message;
    return NULL;
}

static char *hook_dlerror(void) {
    free(shown_error);
    shown_error = pending_error;
    pending_error = NULL;
    return shown_error ? shown_error : dlerror();
}

static void *handle_of(const struct module *module) {
    return module->sharing == BERTH_MODULE_SHARED ? module->shared->handle : module->map;
}

/* What dlopen(NULL) gives. */
static void *program_handle(void) {
    static _Atomic(void *) handle;
    if (!handle)
        handle = dlopen(NULL, RTLD_LAZY);
    return handle;
}

static struct module *find_handle(const struct context *context, const void *handle) {
    FOR_EACH_MODULE (module, context)
        if (handle_of(module_real(module)) == handle)
            return module_real(module);
    return NULL;
}

/* Code may pass a handle on to another context, where glibc would take it for one of its own. */
static struct module *module_with_handle(const struct context *context, const void *handle) {
    struct module *module = find_handle(context, handle);
    if (module)
        return module;
    lock();
    TAILQ_FOREACH (context, all_contexts(), in_process)
        if (!context->life.sealed && (module = find_handle(context, handle)) && module->object)
            break;
    unlock();
    return context ? module : NULL;
}

/* With RTLD_NOLOAD, glibc opens the file and checks its header, and goes no further. */
static const char *complaint_about_file(const char *path) {
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle)
        dlclose(handle);
    return handle ? NULL : dlerror();
}

/* What glibc's dlerror would say of the failure, since programs print and parse that. */
static char *linker_complaint(const struct driver *driver) {
    const char *name = driver->options.name;
    const char *of_file = strchr(name, '/') ? complaint_about_file(name) : NULL;
    const struct link_failure *undefined = &driver->failure;
    const char *culprit =
        undefined->culprit ? undefined->culprit->object->path : driver->plan.missing;
    if (of_file || !culprit)
        return strdup(of_file ? of_file : berth_error());
    bool is_root = strchr(name, '/') && strcmp(basename(name), basename(culprit)) == 0;
    const char *shown = is_root ? name : path_for_people(culprit);
    errno = ENOENT;
    return undefined->culprit ? text_format("%s: %s", shown, undefined->words)
                              : text_format("%s: cannot open shared object file: %m", shown);
}

static void *hook_dlopen(struct module *caller, const char *name, int flags) {
    fail_with(NULL);
    if (!name || !*name)
        return program_handle();
    struct driver driver = {{.name = name,
                             .requester = caller,
                             .global = flags & RTLD_GLOBAL,
                             .own_symbols_first = flags & RTLD_DEEPBIND,
                             .lazy = (flags & RTLD_BINDING_MASK) == RTLD_LAZY,
                             .only_if_loaded = flags & RTLD_NOLOAD}};
    berth_status status = driver_load_for_code(&driver, caller->context);
    if (status)
        fail_with(caller->context->modules.executable ? linker_complaint(&driver)
                                                      : strdup(berth_error()));
    driver_free(&driver);
    if (status == BERTH_EXITED)
        context_exit(caller->context, last_ending());
    return !status && driver.root ? handle_of(driver.root) : NULL;
}

static void *hook_dlmopen(struct module *caller, Lmid_t space, const char *name, int flags) {
    if (space == LM_ID_BASE)
        return hook_dlopen(caller, name, flags);
    return fail_with(strdup("dlmopen: a new namespace would outlive the context; open another "
                            "context through the contexts service instead"));
}

static int hook_dlclose(const struct module *caller, void *handle) {
    return handle == program_handle() || module_with_handle(caller->context, handle)
               ? 0
               : dlclose(handle);
}

/* The context's global scope, then what was loaded together with the caller. */
static bool default_scope(struct module *caller, struct list *scope) {
    struct context *context = caller->context;
    lock();
    bool whole = list_reserve(scope, context->modules.global_scope.count);
    for (size_t i = 0; whole && i < context->modules.global_scope.count; i++)
        list_push(scope, context->modules.global_scope.items[i]);
    unlock();
    return whole && module_add_closure(scope, caller->group ? caller->group : caller);
}

static void *find_in(const struct list *scope, size_t first, berth_sharing sharing,
                     const char *name, const char *version) {
    for (size_t i = first; i < scope->count; i++) {
        const struct module *module = scope->items[i];
        void *address = module->sharing == sharing ? module_symbol(module, name, version) : NULL;
        if (address)
            return address;
    }
    return NULL;
}

/* The context, then the hooks, then the shared libraries. libc is in no private module's own
 * scope, so the real dlsym would miss it, and RTLD_DEFAULT would go past the hooks. */
static void *search(struct module *caller, const struct list *scope, size_t first, bool with_host,
                    const char *name, const char *version) {
    void *address = find_in(scope, first, BERTH_MODULE_PRIVATE, name, version);
    if (address)
        return address;
    address = find_in(scope, 0, BERTH_MODULE_SHARED, name, version);
    if (!address && with_host)
        address = host_symbol(name, version);
    const struct hook *hook = hook_find(name);
    bool replaced = hook && hook->style != HOOK_WATCHED &&
                    (!hook->executables_only || caller->context->modules.executable);
    return replaced && (address || with_host) ? hook_address(caller, hook) : libc_variable(address);
}

static void *hook_dlvsym(struct module *caller, void *handle, const char *name,
                         const char *version) {
    bool global = handle == RTLD_DEFAULT || handle == RTLD_NEXT || handle == program_handle();
    struct module *module = global ? caller : module_with_handle(caller->context, handle);
    fail_with(NULL);
    if (!module)
        return version ? dlvsym(handle, name, version) : dlsym(handle, name);
    struct list scope = {0};
    bool whole = global ? default_scope(caller, &scope) : module_add_closure(&scope, module);
    size_t first = 0;
    while (handle == RTLD_NEXT && first < scope.count && scope.items[first++] != caller) {
    }
    void *address = whole ? search(caller, &scope, first, global, name, version) : NULL;
    list_free(&scope);
    if (address)
        return address;
    return fail_with(text_format("%s: undefined symbol: %s", module_path(module), name));
}

static void *hook_dlsym(struct module *caller, void *handle, const char *name) {
    return hook_dlvsym(caller, handle, name, NULL);
}

static int hook_dlinfo(const struct module *caller, void *handle, int request, void *out) {
    const struct module *module = handle == program_handle()
                                      ? caller->context->modules.executable
                                      : module_with_handle(caller->context, handle);
    if (!module || !module->object)
        return dlinfo(handle, request, out);
    if (request != RTLD_DI_ORIGIN)
        return dlinfo(module->map, request, out);
    const char *path = module_path(module);
    const char *slash = strrchr(path, '/');
    *(char *)mempcpy(out, path, slash ? (size_t)(slash - path) : 0) = '\0';
    return 0;
}

const struct hook dl_hooks[] = {
    WITH_CALLER("dlopen", hook_dlopen),   WITH_CALLER("dlmopen", hook_dlmopen),
    WITH_CALLER("dlclose", hook_dlclose), WITH_CALLER("dlsym", hook_dlsym),
    WITH_CALLER("dlvsym", hook_dlvsym),   WITH_CALLER("dlinfo", hook_dlinfo),
    PLAIN("dlerror", hook_dlerror),       {0},
};
