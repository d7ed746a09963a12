/* Alternate signal stacks. */
#ifndef BERTH_HOOKS_SIGNAL_STACKS_H
#define BERTH_HOOKS_SIGNAL_STACKS_H

#include "context/context.h"
#include "image/hook.h"

hook_family signal_stack_hooks;

/* Gives the calling thread the stack that it had before the context's. */
void signal_stack_restore(struct context *context);

#endif
