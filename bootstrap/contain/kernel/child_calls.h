/* The system calls that start, replace, end and wait for processes. A child is a true process: all
 * that berth has kept for the context becomes the kernel's there. */
#ifndef BERTH_CONTAIN_KERNEL_CHILD_CALLS_H
#define BERTH_CONTAIN_KERNEL_CHILD_CALLS_H

#include "call.h"
#include "context/members.h"

#include <stdbool.h>

struct context;

long child_call(struct call *call);

/* Whether the calling thread is in a child of the context. A child whose clone ran at the site is
 * set up here, as it makes its first call. */
bool call_is_childs(struct context *context);

/* In a child that the context has forked: gives it the process. From now on the kernel keeps its
 * signals, folder, descriptors and limits. */
void child_take_process(struct context *context, const struct member *member);

/* Finishes recording a child that the calling thread has started at a site. The thread's next
 * system call would do that, but one that is leaving the context may make none. */
void child_calls_settle(void);

#endif
