/* Saving and restoring two words of glibc's record of a thread, which a jump out of a context must
 * put back: the latest of the thread's cleanup handlers, and its state of cancellation. */
#ifndef BERTH_GLIBC_THREAD_RECORD_H
#define BERTH_GLIBC_THREAD_RECORD_H

#include <stdbool.h>

struct thread_record {
    void *cleanups;
    int cancellation;
};

/* Finds the two words, which the functions below need. False if this glibc is not as expected. */
bool thread_record_prepare(void);

struct thread_record thread_record_read(void);

/* Drops the cleanup handlers that have come since `earlier`, and restores the state and type of
 * cancellation. A request to cancel stays. longjmp would run the handlers, and that of a condition
 * variable waits for a mutex whose owner may have been stopped. */
void thread_record_restore(struct thread_record earlier);

/* As thread_record_restore, for a thread that is to go on after pthread_exit or a cancellation. It
 * restores the whole word, and so clears glibc's marks of those too. */
void thread_record_revive(struct thread_record earlier);

/* Makes the thread look like one that can be cancelled but has no request. Pass the result to
 * thread_cancellation_return to undo that. */
int thread_cancellation_lift(void);
void thread_cancellation_return(int lifted);

/* Whether the thread can be cancelled at any instruction. Before 2.41, glibc has it so for the
 * length of each system call that is a cancellation point. */
bool thread_cancellation_is_async(void);

#endif
