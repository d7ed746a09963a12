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
    uintptr_t stack; /* near the stack pointer of the code that makes the call */

    /* From glibc 2.41 on, a cancellation point is made by calling `make`. Otherwise it is NULL. */
    cancellable_call *make;
    volatile int *cancellation;
    bool has_async_cancellation; /* an older glibc turns on asynchronous cancellation instead */
    bool changes_registers;      /* it runs at its site, with the arguments as they are now */
    bool names_list;             /* its path is /proc/self/fd; see descriptor_list.h */
};

/* In place of a result: berth has not made the call, and the original instruction is to run. */
#define AT_SITE LONG_MIN

static inline bool is_failure(long result) {
    return (unsigned long)result > -4096UL;
}

/* Makes a call that does not block. */
long call_now(const struct call *call);

/* Makes a call that may block. Meanwhile the thread can be stopped, saved, cancelled or given a
 * signal, so the caller must hold no lock and nothing that it has to free. */
long call_waiting(const struct call *call);

/* Like call_waiting, but makes another system call on behalf of `call`. */
#define CALL_WAITING(call, ...) CALL_WAITING_OF_SIX(call, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define CALL_WAITING_OF_SIX(call, number, a, b, c, d, e, f, ...)                                   \
    call_other_waiting(call, number,                                                               \
                       (uintptr_t[6]){(uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c),              \
                                      (uintptr_t)(d), (uintptr_t)(e), (uintptr_t)(f)})
long call_other_waiting(const struct call *call, long number, const uintptr_t arguments[6]);

/* Like call_waiting, with `mask` as the thread's mask in the context for the length of the call. It
 * overwrites the argument at `position`, which is the call's pointer to a mask. */
long call_with_mask(struct call *call, size_t position, uint64_t mask);

/* Copies from the context's memory. False for a bad pointer. */
static inline bool guest_read(void *to, uintptr_t from, size_t size) {
    return copy_checked(to, (const void *)from, size);
}

/* Copies to the context's memory, unless `to` is null. Gives `result`, or -EFAULT. */
static inline long guest_give(uintptr_t to, const void *from, size_t size, long result) {
    return !to || copy_checked((void *)to, from, size) ? result : -EFAULT;
}

/* Copies at most `size` bytes of a string. Gives its length, `size` if its end is not among them,
 * or -1 for a bad pointer. It reads page by page, since the page after the end may be unmapped. */
long guest_read_text(char *to, uintptr_t from, size_t size);

#endif
