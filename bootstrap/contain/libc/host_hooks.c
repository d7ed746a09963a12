#include "host_hooks.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "context/construction.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"
#include "machine.h"

#include <sys/mman.h>

/* A thunk for every hook, made at the first need. The context's first own module is the caller. */
struct host_hooks {
    unsigned char *thunks;
    size_t size;
    struct module *caller;
};

static void free_thunks(struct context *context) {
    const struct host_hooks *state = resource_state(context, &host_hook_resource);
    if (state->thunks)
        munmap(state->thunks, state->size);
}

/* Handles outlast a restore, and so do the thunks. */
static berth_status keep_thunks(struct context *context, void *saved) {
    (void)context;
    (void)saved;
    return BERTH_OK;
}

const struct resource host_hook_resource = {.slot = RESOURCE_STATE(struct host_hooks),
                                            .is_contained = true,
                                            .free = free_thunks,
                                            .restore = keep_thunks};

static bool make_thunks_locked(struct host_hooks *state, const struct list *hooks) {
    size_t size = hooks->count * THUNK_SIZE;
    unsigned char *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return false;
    for (size_t i = 0; i < hooks->count; i++)
        hook_write_thunk(code + i * THUNK_SIZE, hooks->items[i], &state->caller);
    if (mprotect(code, size, PROT_READ | PROT_EXEC) != 0) {
        munmap(code, size);
        return false;
    }
    state->thunks = code;
    state->size = size;
    return true;
}

static struct module *first_own_module(const struct context *context) {
    FOR_EACH_MODULE (module, context)
        if (module->sharing == BERTH_MODULE_PRIVATE && module_is_usable(module))
            return module;
    return NULL;
}

berth_status host_hook_for(struct context *context, const char *name, void **address) {
    unsigned set = context_hook_set(context);
    struct module *caller = first_own_module(context);
    const struct hook *hook = caller ? hook_in_force(name, NULL, set) : NULL;
    if (!hook)
        return BERTH_OK;
    if (hook->style == HOOK_PLAIN) {
        *address = as_address(hook->function);
        return BERTH_OK;
    }
    struct host_hooks *state = resource_state(context, &host_hook_resource);
    const struct list *hooks = hooks_with_thunks(set);
    caller->pinned = true;
    lock();
    if (state->caller != caller)
        state->caller = caller;
    bool has_thunks = state->thunks || make_thunks_locked(state, hooks);
    unlock();
    if (!has_thunks)
        return fail_system("cannot make the code for %s", name);
    *address = state->thunks + list_position(hooks, hook) * THUNK_SIZE;
    return BERTH_OK;
}
