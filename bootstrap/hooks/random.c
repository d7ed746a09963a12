#include "random.h"

#include "base/list.h"
#include "base/locked_list.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <stdatomic.h>
#include <stdlib.h>

static _Atomic(char *) libc_random_state;

static void take_back_states(struct context *context) {
    for (void *state; locked_pop(resource_state(context, &random_resource), &state);) {
        char *current = setstate(libc_random_state);
        if (current != state)
            setstate(current);
    }
}

const struct resource random_resource = {RESOURCE_STATE(struct list), .quiet = take_back_states};

static char *note_random_state(const struct module *caller, char *state, char *previous) {
    atomic_compare_exchange_strong(&libc_random_state, &(char *){NULL}, previous);
    if (previous && !locked_push_once(resource_use(caller->context, &random_resource), state))
        context_add_hold(caller->context, "its state for random()", NULL);
    return previous;
}

static char *hook_initstate(const struct module *caller, unsigned seed, char *state, size_t size) {
    return note_random_state(caller, state, initstate(seed, state, size));
}

static char *hook_setstate(const struct module *caller, char *state) {
    return note_random_state(caller, state, setstate(state));
}

const struct hook random_hooks[] = {
    WITH_CALLER("initstate", hook_initstate),
    WITH_CALLER("setstate", hook_setstate),
    {0},
};
