/* A spin lock, since a signal handler may not use a mutex. Signals are blocked first, so that no
 * handler can wait for a lock that its own thread holds. */
#include "lock.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static atomic_flag busy = ATOMIC_FLAG_INIT;

void signal_lock(sigset_t *mask) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, mask);
    while (atomic_flag_test_and_set(&busy))
        sched_yield();
}

void signal_unlock(const sigset_t *mask) {
    atomic_flag_clear(&busy);
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

void signals_reset_after_fork(void) {
    atomic_flag_clear(&busy);
}
