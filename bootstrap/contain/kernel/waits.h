/* The system calls that wait for several descriptors, or with a signal mask of their own. */
#ifndef BERTH_CONTAIN_KERNEL_WAITS_H
#define BERTH_CONTAIN_KERNEL_WAITS_H

#include "call.h"

long wait_call(struct call *call);

#endif
