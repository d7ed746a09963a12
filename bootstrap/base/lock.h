/* One lock guards all bookkeeping. It is held briefly, and never during a call to a module, a
 * loader, the host or the dynamic linker. A function whose name ends in _locked wants it held. */
#ifndef BERTH_BASE_LOCK_H
#define BERTH_BASE_LOCK_H

#include <stdbool.h>

void lock(void);
void unlock(void);
/* Releases the lock until another thread calls lock_notify. */
void lock_wait(void);
void lock_notify(void);
/* Between these calls the thread is in the dynamic linker, whose records a fork would copy half
 * changed. They nest. */
void forks_hold_off(void);
void forks_allow(void);

/* berth's own fork handlers. Between them, other threads wait for the lock and the linker. */
void lock_before_fork(void);
void lock_after_fork_in_parent(void);
void lock_after_fork_in_child(void);
/* Whether this is a child whose bookkeeping was being changed at the moment of its fork. */
bool lock_was_held_at_fork(void);
/* Whether the calling thread has the lock or is taking it. */
bool lock_is_mine(void);
/* How many of its forks_hold_off are still to be ended. */
unsigned forks_held_off(void);

#endif
