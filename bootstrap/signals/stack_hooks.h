/* The hook for sigaltstack in an ordinary context. It sees to it that no thread keeps a signal
 * stack of a context that has gone. */
#ifndef BERTH_SIGNALS_STACK_HOOKS_H
#define BERTH_SIGNALS_STACK_HOOKS_H

#include "context/context.h"
#include "image/hook.h"

hook_family signal_stack_hooks;

/* Gives the calling thread the stack that it had before the context's. */
void signal_stack_restore(struct context *context);

#endif
