/* dlopen goes to the load driver, and dlsym searches the context's modules in the caller's scope. A
 * handle is the module's link_map, as it is for glibc. A handle that no context knows is passed on
 * to glibc. */
#include "dl.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/thread_end.h"
#include "berth.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "context/modules.h"
#include "elf/gnu_hash.h"
#include "glibc/abandoning.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "glibc/shelter.h"
#include "image/copies.h"
#include "image/hook.h"
#include "image/link_errors.h"
#include "image/module.h"
#include "image/replacements.h"
#include "image/shared.h"
#include "load/closing.h"
#include "load/driver.h"
#include "load/scope.h"
#include "machine.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static THREAD_LOCAL char *pending_error; /* for the next dlerror */
static THREAD_LOCAL char *shown_error;   /* the one that dlerror gave last */

static void free_errors(void) {
    free(pending_error);
    free(shown_error);
    pending_error = shown_error = NULL;
}

/* Sets the message for the next dlerror, takes it over, and gives NULL. A new dlopen, dlsym or the
 * like first passes NULL, which discards the last message, glibc's included. */
static void *fail_with(char *message) {
    static const struct thread_end freeing = {THREAD_END_MEMORY, free_errors};
    if (message)
        at_thread_end(&freeing);
    else
        dlerror();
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

/* What host_dlopen(NULL) gives. */
static void *program_handle(void) {
    static _Atomic(void *) handle;
    if (!handle)
        handle = host_dlopen(NULL, RTLD_LAZY);
    return handle;
}

static struct module *find_handle(const struct context *context, const void *handle) {
    FOR_EACH_MODULE (module, context)
        if (handle_of(module_real(module)) == handle &&
            (module->stage != MODULE_CLOSED || module->awaits_destructors))
            return module_real(module);
    return NULL;
}

/* The module with that handle, in this context or else in any other. Code may pass a handle on to
 * another context, and glibc must not get it there, since it would take it for one of its own. */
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

/* glibc's message if it would refuse the file, or NULL. With RTLD_NOLOAD it opens the file and
 * checks the header, but loads nothing. The caller frees the message. */
static char *complaint_about_file(struct context *context, const char *name) {
    char *path =
        context->containment ? context->containment->path_for_host(context, name) : strdup(name);
    if (!path)
        return NULL;
    void *handle = host_dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    const char *words = handle ? NULL : dlerror();
    char *complaint = NULL;
    if (handle)
        host_dlclose(handle);
    else if (words)
        complaint = starts_with(words, path) ? text_format("%s%s", name, words + strlen(path))
                                             : strdup(words);
    free(path);
    return complaint;
}

/* What glibc's dlerror would say of the failure, since programs print and parse that. */
static char *linker_complaint(const struct driver *driver) {
    const char *name = driver->options.name;
    char *of_file =
        strchr(name, '/') ? complaint_about_file(driver->options.requester->context, name) : NULL;
    const struct link_failure *undefined = &driver->failure;
    const char *culprit =
        undefined->culprit ? undefined->culprit->object->path : driver->plan.missing;
    if (of_file || !culprit)
        return of_file ? of_file : strdup(berth_error());
    bool is_root = strchr(name, '/') && strcmp(basename(name), basename(culprit)) == 0;
    const char *shown = is_root ? name : path_for_people(culprit);
    errno = ENOENT;
    return undefined->culprit ? text_format("%s: %s", shown, undefined->words)
                              : text_format("%s: cannot open shared object file: %m", shown);
}

static berth_status report_failure(void *argument) {
    const struct driver *driver = argument;
    bool is_program = driver->options.requester->context->modules.executable;
    fail_with(is_program ? linker_complaint(driver) : strdup(berth_error()));
    return BERTH_OK;
}

/* In a contained context, makes a bad string or a nearly full stack crash now. Later berth or glibc
 * holds locks, which the jump out of the context would not release. */
static void probe_call(const struct module *caller, const char *text) {
    if (!caller->context->containment)
        return;
    probe_stack();
    if (text)
        probe_text(text);
}

/* A contained context's handle is checked before glibc gets it. glibc would follow a wild or closed
 * one with the dynamic linker locked, and a crash there would leave it locked. */
static bool may_give_to_glibc(const struct module *caller, void *handle) {
    Dl_info info;
    void *map = NULL;
    if (!caller->context->containment ||
        (dladdr1(((struct link_map *)handle)->l_ld, &info, &map, RTLD_DL_LINKMAP) && map == handle))
        return true;
    fail_with(strdup("shared object not open"));
    return false;
}

/* The module on whose behalf a hook is called. A contained context's copy of libc calls the hooks
 * too, for itself or for the host. It has no object, so the context's first module that has one
 * stands in. */
static struct module *module_behind(struct module *caller) {
    if (caller->object)
        return caller;
    FOR_EACH_MODULE (module, caller->context)
        if (module->object)
            return module;
    return caller;
}

static void *open_module(struct module *caller, const char *name, int flags) {
    /* glibc has its own words for a mode that it refuses. */
    if (!(flags & RTLD_BINDING_MASK))
        return host_dlopen(name, flags);
    if (!name || !*name)
        return program_handle();
    struct driver driver = {{.name = name,
                             .requester = caller,
                             .global = flags & RTLD_GLOBAL,
                             .own_symbols_first = flags & RTLD_DEEPBIND,
                             .lazy = (flags & RTLD_BINDING_MASK) == RTLD_LAZY,
                             .only_if_loaded = flags & RTLD_NOLOAD,
                             .is_counted = !(flags & RTLD_NODELETE)}};
    berth_status status = driver_load_for_code(&driver, caller->context);
    if (status)
        call_sheltered(report_failure, &driver);
    driver_free(&driver);
    if (status == BERTH_EXITED && !caller->context->life.stop)
        context_exit(caller->context, last_ending());
    return !status && driver.root ? handle_of(driver.root) : NULL;
}

static void *hook_dlopen(struct module *caller, const char *name, int flags) {
    probe_call(caller, name);
    fail_with(NULL);
    return open_module(module_behind(caller), name, flags);
}

static void *hook_dlmopen(struct module *caller, Lmid_t space, const char *name, int flags) {
    if (space == LM_ID_BASE)
        return hook_dlopen(caller, name, flags);
    return fail_with(strdup("dlmopen: a new namespace would outlive the context; open another "
                            "context through the contexts service instead"));
}

static int hook_dlclose(const struct module *caller, void *handle) {
    probe_call(caller, NULL);
    fail_with(NULL);
    modules_begin_reading(caller->context);
    struct module *module = module_with_handle(caller->context, handle);
    modules_end_reading(caller->context);
    if (!module && handle != program_handle()) {
        if (!may_give_to_glibc(caller, handle))
            return -1;
        forks_hold_off();
        int result = dlclose(handle);
        forks_allow();
        return result;
    }
    if (!module || module_close(module))
        return 0;
    fail_with(strdup("shared object not open"));
    return -1;
}

struct lookup {
    struct module *caller;
    const char *name;
    const char *version;
    bool is_global; /* RTLD_DEFAULT, RTLD_NEXT or the program's handle */
};

/* In a contained context, the symbol of its own libc that takes the place of the host's at
 * `address`. NULL if the symbol is not libc's, or if the caller is to get a hook instead. */
static void *in_own_libc(const struct lookup *lookup, void *address, const struct hook *hook) {
    const struct context *context = lookup->caller->context;
    bool is_libcs = lookup->is_global || hook ||
                    address == host_symbol(lookup->name, lookup->version) ||
                    is_in_system_library((uintptr_t)address);
    bool has_thunks = lookup->caller->image && lookup->caller->image->thunks;
    if (!context->containment || !context->libc || !is_libcs || (!address && !lookup->is_global) ||
        (hook && !hook_is_in_libc(hook) && has_thunks))
        return NULL;
    return context->containment->libc_symbol(context->libc, lookup->name, lookup->version);
}

/* The hook for the name if there is one, and otherwise the address that the caller should use for
 * `address`. Without this, code could go past every hook by way of dlsym. */
static void *hooked_address(const struct lookup *lookup, void *address) {
    unsigned set = context_hook_set(lookup->caller->context);
    const struct hook *hook = hook_in_force(lookup->name, lookup->version, set);
    const struct hook *ordinary = hook_find(lookup->name);
    if (ordinary && (hook_traits(ordinary) & TRAIT_LEAVES_POINTERS) &&
        (address || lookup->is_global))
        lookup->caller->stays_mapped = true;
    void *own = set & HOOKS_FOR_CONTAINED ? in_own_libc(lookup, address, hook) : NULL;
    if (own)
        return own;
    if (!hook || (!address && !lookup->is_global) ||
        (hook->style != HOOK_PLAIN && !(lookup->caller->image && lookup->caller->image->thunks)))
        return libc_variable(address);
    return hook_address(lookup->caller, hook, set);
}

/* Looks in one module only. A shared library's handle also finds what that library needs, such as
 * libc's symbols, and those must not come ahead of a later private module. So the library's hash
 * table is asked whether the name can be its own. */
static void *find_in(const struct lookup *lookup, struct module *module) {
    module = scope_owner_of(module, lookup->name);
    void *address = module_symbol(module, lookup->name, lookup->version);
    if (!address || module->sharing == BERTH_MODULE_SHARED) {
        const void *table = address ? module->shared->hash_table : NULL;
        if (!address || (table && !gnu_hash_may_have(table, gnu_hash_of(lookup->name))))
            return NULL;
        void *interposer = lookup->is_global
                               ? shared_interposer(module->shared, lookup->name, lookup->version)
                               : NULL;
        return hooked_address(lookup, interposer ? interposer : address);
    }
    if (allocator_replacement(module_elf(module), lookup->name))
        return hooked_address(lookup, address);
    if (!lookup->is_global)
        return address;
    module_note_use(lookup->caller, module);
    void *replacement = lookup->caller->context->containment
                            ? NULL
                            : replacement_for(module_elf(module), lookup->name);
    return replacement ? replacement : address;
}

/* Searches the scope from `first` on. If that fails, it tries all the scope's shared libraries with
 * their dependencies, and for a global lookup the host. glibc's libraries serve every module,
 * whether or not it names them, and wherever it stands in the scope. */
static void *search(const struct lookup *lookup, const struct list *scope, size_t first) {
    void *address = NULL;
    for (size_t i = first; i < scope->count && !address; i++)
        address = find_in(lookup, scope->items[i]);
    if (address)
        return address;
    for (size_t i = 0; i < scope->count && !address; i++)
        if (((struct module *)scope->items[i])->sharing == BERTH_MODULE_SHARED)
            address = module_symbol(scope->items[i], lookup->name, lookup->version);
    return hooked_address(lookup, !address && lookup->is_global
                                      ? host_symbol(lookup->name, lookup->version)
                                      : address);
}

static void *look_up(struct module *caller, void *handle, const char *name, const char *version) {
    bool global = handle == RTLD_DEFAULT || handle == RTLD_NEXT || handle == program_handle();
    struct module *module = global ? caller : module_with_handle(caller->context, handle);
    fail_with(NULL);
    if (!module && !may_give_to_glibc(caller, handle))
        return NULL;
    if (!module)
        return version ? dlvsym(handle, name, version) : dlsym(handle, name);
    /* Most lookups end in the handle's own module, and need no list of its dependencies. */
    struct lookup lookup = {caller, name, version, global};
    void *own = !global && module->object ? find_in(&lookup, module) : NULL;
    if (own)
        return own;
    struct list scope = {0};
    bool whole = global ? scope_of_caller(caller, &scope) : module_add_closure(&scope, module);
    size_t first = 0;
    while (handle == RTLD_NEXT && first < scope.count && scope.items[first++] != caller) {
    }
    void *address = whole ? search(&lookup, &scope, first) : NULL;
    list_free(&scope);
    if (address)
        return address;
    return fail_with(text_format("%s: undefined symbol: %s%s%s", module_path(module), name,
                                 version ? ", version " : "", version ? version : ""));
}

struct request {
    struct module *caller;
    void *handle;
    const char *name;
    const char *version;
    void *address;
};

static berth_status answer(void *argument) {
    struct request *request = argument;
    modules_begin_reading(request->caller->context);
    request->address = look_up(request->caller, request->handle, request->name, request->version);
    modules_end_reading(request->caller->context);
    return BERTH_OK;
}

static void *hook_dlvsym(struct module *caller, void *handle, const char *name,
                         const char *version) {
    struct request request = {module_behind(caller), handle, name, version};
    if (caller->context->containment) {
        probe_text(name);
        probe_call(caller, version);
        if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
            probe_read(handle);
        call_with_stack_reserve(answer, &request);
    } else {
        answer(&request);
    }
    return request.address;
}

static void *hook_dlsym(struct module *caller, void *handle, const char *name) {
    return hook_dlvsym(caller, handle, name, NULL);
}

static int hook_dlinfo(const struct module *caller, void *handle, int request, void *out) {
    fail_with(NULL);
    modules_begin_reading(caller->context);
    const struct module *module = handle == program_handle()
                                      ? caller->context->modules.executable
                                      : module_with_handle(caller->context, handle);
    modules_end_reading(caller->context);
    if (!module || !module->object)
        return dlinfo(handle, request, out);
    if (request != RTLD_DI_ORIGIN)
        return dlinfo(module->map, request, out);
    const char *path = module_path(module);
    const char *slash = strrchr(path, '/');
    *(char *)mempcpy(out, path, slash ? (size_t)(slash - path) : 0) = '\0';
    return 0;
}

#define OF_MODULE(symbol, handler)                                                                 \
    WITH_CALLER(symbol, handler, .flags = HOOK_LEAVES_NOTHING | HOOK_NEEDS_MODULE)

void dl_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        OF_MODULE("dlopen", hook_dlopen), OF_MODULE("dlmopen", hook_dlmopen),
        PASSING("dlclose", hook_dlclose), OF_MODULE("dlsym", hook_dlsym),
        OF_MODULE("dlvsym", hook_dlvsym), PASSING("dlinfo", hook_dlinfo),
        PLAIN("dlerror", hook_dlerror),
    };
    hooks_add(table, rows, COUNT(rows));
}
