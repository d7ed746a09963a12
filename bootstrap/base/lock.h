/* One lock guards all bookkeeping. It is held briefly, and never during a call to a module, a
 * loader, the host or the dynamic linker. A function whose name ends in _locked wants it held. */
#ifndef BERTH_BASE_LOCK_H
#define BERTH_BASE_LOCK_H

void lock(void);
void unlock(void);
/* Releases the lock until another thread calls lock_notify. */
void lock_wait(void);
void lock_notify(void);
void lock_reset_after_fork(void);

#endif
