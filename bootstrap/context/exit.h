/* What exit() means in a context. */
#ifndef BERTH_CONTEXT_EXIT_H
#define BERTH_CONTEXT_EXIT_H

#include "context.h"
#include "frame.h"

/* Ends the innermost run or guarded call of the calling thread, or else the process. The context
 * may be NULL for an abrupt ending. */
_Noreturn void context_exit(struct context *context, struct ending ending);

/* exit(), in a process that a contained context has forked. None of the host's handlers run. */
_Noreturn void context_end_process(struct context *context, struct ending ending);

#endif
