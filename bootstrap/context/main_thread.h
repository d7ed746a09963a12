/* pthread_exit in a program's main. The thread is the host's and must go on, so to the program it
 * only seems to end. */
#ifndef BERTH_CONTEXT_MAIN_THREAD_H
#define BERTH_CONTEXT_MAIN_THREAD_H

#include "glibc/thread_record.h"

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

struct context;

/* pthread_exit, for a context's code. */
_Noreturn void thread_exit(void *result);

/* Calls a program's main through `function`. If main calls pthread_exit, its keys are destroyed and
 * other threads can join it. This then returns once the context's own threads have all ended. */
void call_main(struct context *context, void (*function)(void *), void *argument);

/* pthread_clockjoin_np for a thread that the context has not started. `deadline` may be NULL. */
int join_outsider(struct context *context, pthread_t thread, void **result, clockid_t clock,
                  const struct timespec *deadline);

/* pthread_cancel, for a contained program's main thread. */
int main_thread_cancel(struct context *context);
/* Withdraws the program's request to cancel its main thread. That thread calls it as it leaves a
 * run, which exit() or a stop may have ended. */
void main_thread_drop_cancellation(struct context *context, struct thread_record before);

#endif
