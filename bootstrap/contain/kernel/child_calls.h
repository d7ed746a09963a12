/* The system calls that start, replace and end processes. A child is a true process: all that
 * berth has kept for the context becomes the kernel's there. */
#ifndef BERTH_CONTAIN_KERNEL_CHILD_CALLS_H
#define BERTH_CONTAIN_KERNEL_CHILD_CALLS_H

#include "call.h"
#include "context/members.h"

#include <stdbool.h>

struct context;

long child_call(struct call *call);

/* Whether the calling thread is in a child of the context. A child that shares its parent's memory
 * is set up here, as it makes its first call. */
bool call_is_childs(struct context *context);

/* In a child that the context has forked. */
void child_take_process(struct context *context, const struct member *member);

/* For a thread that leaves a context, and so may make no further call there. */
void child_calls_settle(void);

#endif
