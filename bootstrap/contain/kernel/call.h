/* One system call of a contained context, and the ways to make it. Results are the kernel's: a
 * negative errno on failure. */
#ifndef BERTH_CONTAIN_KERNEL_CALL_H
#define BERTH_CONTAIN_KERNEL_CALL_H

#include "arch/system_calls.h"
#include "glibc/second_libc.h"
#include "machine.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

struct context;
struct member;

struct call {
    long number;
    uintptr_t a[6]; /* its arguments */
    struct context *context;
    struct member *member;
    uintptr_t stack; /* near that of the code which makes it */

    /* How a cancellation point is made from glibc 2.41 on; or NULL. */
    cancellable_call *make;
    volatile int *cancellation;
    bool is_cancelled_at_once; /* the same for an older glibc */
    bool changes_registers;    /* it runs at its site, with the arguments as they are now */
    bool names_list;           /* its path is /proc/self/fd; see descriptor_list.h */
};

/* In place of a result: the instruction is to run where it is. */
#define AT_SITE LONG_MIN

static inline bool is_failure(long result) {
    return (unsigned long)result > -4096UL;
}

/* For a call that does not block. */
long call_now(const struct call *call);

/* For one that may block. Meanwhile the thread can be stopped, saved, cancelled or given a signal,
 * so the caller must hold nothing. */
long call_waiting(const struct call *call);

/* Another call on the same terms. */
#define CALL_WAITING(call, ...) CALL_WAITING_OF_SIX(call, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define CALL_WAITING_OF_SIX(call, number, a, b, c, d, e, f, ...)                                   \
    call_other_waiting(call, number,                                                               \
                       (uintptr_t[6]){(uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c),              \
                                      (uintptr_t)(d), (uintptr_t)(e), (uintptr_t)(f)})
long call_other_waiting(const struct call *call, long number, const uintptr_t arguments[6]);

/* The same with the context's signal mask replaced for the length of the call. The argument at
 * `position` points at a mask, and is set here. */
long call_with_mask(struct call *call, size_t position, uint64_t mask);

/* These copy the context's memory, and are false for a bad pointer. */
static inline bool guest_read(void *to, uintptr_t from, size_t size) {
    return copy_checked(to, (const void *)from, size);
}

/* A null pointer wants nothing. Gives `result`, or -EFAULT. */
static inline long guest_give(uintptr_t to, const void *from, size_t size, long result) {
    return !to || copy_checked((void *)to, from, size) ? result : -EFAULT;
}

/* Copies the start of a string, and gives its length; `size` if it is longer, or -1. */
long guest_read_text(char *to, uintptr_t from, size_t size);

#endif
