/* The system calls for signals and for timers, which work on the records of signals/. */
#ifndef BERTH_CONTAIN_KERNEL_SIGNAL_CALLS_H
#define BERTH_CONTAIN_KERNEL_SIGNAL_CALLS_H

#include "call.h"

long signal_call(struct call *call);
long timer_call(struct call *call);

/* In a child of the context: puts a signal for the parent in the context's mailbox. Gives AT_SITE
 * for any other call. */
long signal_call_in_child(const struct call *call);

#endif
