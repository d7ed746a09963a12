/* The fork handlers of contexts. The real pthread_atfork would go on calling a module that has
 * gone, or is going. */
#ifndef BERTH_HOOKS_FORK_H
#define BERTH_HOOKS_FORK_H

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <stdbool.h>

hook_family fork_hooks;
extern const struct resource fork_resource;

/* Before a fork. Holds the contexts that have handlers, and calls their prepare handlers. */
void fork_handlers_prepare(void);
/* After the fork. Calls the parent's or the child's handlers, and lets the contexts go. */
void fork_handlers_finish(bool in_child);

enum fork_stage {
    FORK_PREPARE,
    FORK_PARENT,
    FORK_CHILD,
    FORK_STAGES
};

/* Calls one context's handlers for that stage. `is_left_out` may be NULL. */
void fork_handlers_run_own(struct context *context, enum fork_stage stage,
                           bool (*is_left_out)(const struct module *caller));

/* The host's fork, without the handlers of any context. */
pid_t fork_without_handlers(void);

#endif
