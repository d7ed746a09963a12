/* Where a contained context's system calls arrive, unless the gate passes them straight on. */
#ifndef BERTH_CONTAIN_KERNEL_DISPATCH_H
#define BERTH_CONTAIN_KERNEL_DISPATCH_H

#include "glibc/second_libc.h"

#include <stdbool.h>
#include <stdint.h>

struct context;

/* Connects the gates of a context that is new or has been reset. */
void dispatch_begin(struct context *context);

/* Serves a cancellation point of the context's libc, from glibc 2.41 on. `make` is the host's
 * function for those, through which the call then waits; see cancellable_call. */
long dispatch_cancellable(struct context *context, cancellable_call *make,
                          volatile int *cancellation, const uintptr_t registers[7]);

/* A module's own system call may come on a tiny stack, as in Go. So it is served on the thread's
 * **side stack**. */
enum {
    SIDE_STACK_SIZE = 128 << 10
};

struct side_stack {
    void *top;
    bool is_in_use;
};

/* Sets the calling thread's side stack, and gives the previous one. A thread that has none gets one
 * when it needs it. */
struct side_stack side_stack_exchange(struct side_stack next);
/* Marks the side stack as free, for a thread that has left a call by a jump. */
void side_stack_abandon(void);

#endif
