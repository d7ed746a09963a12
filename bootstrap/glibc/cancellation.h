/* pthread_cleanup_push without its setjmp, for a caller that has a sigjmp_buf already. This relies
 * on glibc's layout: a cleanup handler's buffer begins as a sigjmp_buf does, and has its links
 * where that would have the signal mask. */
#ifndef BERTH_GLIBC_CANCELLATION_H
#define BERTH_GLIBC_CANCELLATION_H

#include <pthread.h>
#include <setjmp.h>

_Static_assert(sizeof(__pthread_unwind_buf_t) <= sizeof(sigjmp_buf), "it must fit");

#if __has_attribute(noplt)
void __pthread_register_cancel(__pthread_unwind_buf_t *buffer) __attribute__((noplt));
void __pthread_unregister_cancel(__pthread_unwind_buf_t *buffer) __attribute__((noplt));
#endif

/* Has pthread_exit or a cancellation jump to `jump`, with the value 1. The buffer must have been
 * set without the signal mask. */
static inline void cleanup_register(sigjmp_buf jump) {
    __pthread_register_cancel((void *)jump);
}

/* Undoes cleanup_register. It also drops the handlers that were registered later and jumped
 * over. */
static inline void cleanup_unregister(sigjmp_buf jump) {
    __pthread_unregister_cancel((void *)jump);
}

/* Goes on with the exit or cancellation that has jumped to `jump`. */
static inline _Noreturn void cleanup_go_on(sigjmp_buf jump) {
    __pthread_unwind_next((void *)jump);
}

/* siglongjmp without the check of _FORTIFY_SOURCE, which aborts a jump to a stack that lies lower.
 */
_Noreturn void jump_across_stacks(sigjmp_buf jump, int value) __asm__("siglongjmp");

#endif
