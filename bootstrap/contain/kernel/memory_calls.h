/* The system calls that map memory. A context can unmap and replace only what is its own. */
#ifndef BERTH_CONTAIN_KERNEL_MEMORY_CALLS_H
#define BERTH_CONTAIN_KERNEL_MEMORY_CALLS_H

#include "call.h"

long memory_call(struct call *call);

#endif
