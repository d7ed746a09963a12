/* A context's children. To the kernel they are the host's, so berth waits for each by its id, and
 * sends the context's SIGCHLD itself. */
#ifndef BERTH_CONTAIN_KERNEL_CHILDREN_H
#define BERTH_CONTAIN_KERNEL_CHILDREN_H

#include "call.h"
#include "context/resource.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/wait.h>

struct context;

extern const struct resource children_resource;

/* Call these before and after starting a child. The first is false if there is no room to record
 * it. `child` is zero or negative if the start has failed. */
bool children_begin_start(struct context *context);
void children_end_start(struct context *context, pid_t child);

/* From now on the context gets SIGCHLD when a child ends or stops, even while it is not waiting. */
void children_watch(struct context *context);
/* Sends SIGCHLD for each child that has changed state since it was last announced. */
void children_announce(struct context *context);

/* waitid, for the context's children only. */
long children_wait(struct call *call, idtype_t kind, pid_t id, int options, siginfo_t *out,
                   uintptr_t usage);

/* Signals the children that are in the host's process group. */
void children_signal_group(const struct context *context, int number);

/* Whether that process is a child of the context, or descends from one. Async-signal-safe. */
bool children_include(const struct context *context, pid_t process);

#endif
