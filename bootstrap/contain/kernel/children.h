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

/* Around the start of one. False if there is no room to record it. `child` may be negative. */
bool children_begin_start(struct context *context);
void children_end_start(struct context *context, pid_t child);

/* The context wants to hear when they end or stop. */
void children_watch(struct context *context);
/* Sends the signals for those that have. */
void children_announce(struct context *context);

/* waitid, for the context's children only. */
long children_wait(struct call *call, idtype_t kind, pid_t id, int options, siginfo_t *out,
                   uintptr_t usage);

/* Signals those that are in the process's own group. */
void children_signal_group(const struct context *context, int number);

/* Whether that process is one of them, or descends from one. Async-signal-safe. */
bool children_include(const struct context *context, pid_t process);

#endif
