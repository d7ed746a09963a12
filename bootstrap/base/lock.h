/* berth's one lock, and the means to keep a fork from copying half-changed records.
 *
 * The lock guards all bookkeeping. It is held briefly, and never during a call to a module, a
 * loader, the host or the dynamic linker. A function whose name ends in _locked wants it held. */
#ifndef BERTH_BASE_LOCK_H
#define BERTH_BASE_LOCK_H

#include <pthread.h>
#include <stdbool.h>

void lock(void);
void unlock(void);
/* Releases the lock until another thread calls lock_notify. */
void lock_wait(void);
void lock_notify(void);
/* A thread makes these calls around its use of the dynamic linker, whose records a fork would copy
 * half changed. A fork waits for such threads, for up to a second. The calls nest. */
void forks_hold_off(void);
void forks_allow(void);
/* For a mutex that a child does not make anew. Forks are held off for as long as it is locked. */
void mutex_lock_against_forks(pthread_mutex_t *other);
void mutex_unlock_for_forks(pthread_mutex_t *other);

/* berth's own fork handlers. While a thread is between them, other threads wait in lock() and
 * forks_hold_off(). */
void lock_before_fork(void);
void lock_after_fork_in_parent(void);
void lock_after_fork_in_child(void);
/* Whether this is a child whose bookkeeping was being changed at the moment of its fork. */
bool lock_was_held_at_fork(void);
/* Whether the calling thread has the lock or is taking it. */
bool lock_is_mine(void);
/* How many of the calling thread's forks_hold_off calls still await their forks_allow. */
unsigned forks_held_off(void);

#endif
