/* Two words of glibc's record of a thread, which a jump out of a context must put back: the latest
 * of its cleanup handlers, and its state of cancellation. glibc has no quick call to read either,
 * so berth finds them by watching them change. */
#ifndef BERTH_GLIBC_THREAD_RECORD_H
#define BERTH_GLIBC_THREAD_RECORD_H

#include <stdbool.h>

struct thread_record {
    void *cleanups;
    int cancellation;
};

/* False if this glibc is not as expected. */
bool thread_record_prepare(void);

struct thread_record thread_record_read(void);

/* Drops the handlers that have come since. longjmp would run them, and that of a condition variable
 * waits for a mutex whose owner may have been stopped. A request to cancel stays. */
void thread_record_restore(struct thread_record earlier);

/* The same for a thread that is to go on after pthread_exit, or after it has been cancelled. */
void thread_record_revive(struct thread_record earlier);

/* Has the thread look like one that can be cancelled but has no request, and then as it did. */
int thread_cancellation_lift(void);
void thread_cancellation_return(int lifted);

/* Whether the thread can be cancelled at any instruction. Before 2.41, glibc has it so for the
 * length of each system call that is a cancellation point. */
bool thread_is_cancelled_at_once(void);

#endif
