/* Keeping berth's records and the contexts' fork handlers working across a fork. */
#ifndef BERTH_RUNTIME_FORK_H
#define BERTH_RUNTIME_FORK_H

/* From now on, a fork calls the handlers that contexts have registered. berth's own handlers need
 * no call, since a constructor installs them. */
void watch_for_fork(void);

#endif
