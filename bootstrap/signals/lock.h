/* The lock of the records that signal handlers read. Its holder has all signals blocked. */
#ifndef BERTH_SIGNALS_LOCK_H
#define BERTH_SIGNALS_LOCK_H

#include <signal.h>

/* Sets *mask to the thread's mask, for signal_unlock to put back. */
void signal_lock(sigset_t *mask);
void signal_unlock(const sigset_t *mask);
/* In a forked child: frees the lock, which another thread may have held. */
void signals_reset_after_fork(void);

#endif
