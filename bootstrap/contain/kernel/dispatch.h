/* Where a contained context's system calls arrive, unless they simply run. */
#ifndef BERTH_CONTAIN_KERNEL_DISPATCH_H
#define BERTH_CONTAIN_KERNEL_DISPATCH_H

#include "glibc/second_libc.h"

#include <stdbool.h>
#include <stdint.h>

struct context;

/* Connects the gates of a context that is new or has been reset. */
void dispatch_begin(struct context *context);

/* Makes a call for the context's libc, by way of `make`, which is the host's. */
long dispatch_cancellable(struct context *context, cancellable_call *make,
                          volatile int *cancellation, const uintptr_t registers[7]);

/* A module's own system call may come on a tiny stack, as in Go, so it is served on another. */
enum {
    SIDE_STACK_SIZE = 128 << 10
};

struct side_stack {
    void *top;
    bool is_in_use;
};

/* Sets the calling thread's, and gives the last one. A thread that has none gets one at need. */
struct side_stack side_stack_exchange(struct side_stack next);
/* For a thread that has left a call by a jump. */
void side_stack_abandon(void);

#endif
