/* The fork handlers of contexts. The real pthread_atfork would go on calling a module that has
 * gone, or is going. */
#ifndef BERTH_HOOKS_FORK_H
#define BERTH_HOOKS_FORK_H

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

#include <stdbool.h>

hook_family fork_hooks;
extern const struct resource fork_resource;

/* Holds the contexts that have handlers, and calls those for preparing. */
void fork_handlers_prepare(void);
/* Calls the others, and lets the contexts go. */
void fork_handlers_finish(bool in_child);

/* Calls one context's handlers for preparing, or else those for the parent, with no fork. */
void fork_handlers_run_own(struct context *context, bool prepares);

#endif
