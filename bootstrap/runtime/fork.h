/* Keeping berth whole across a fork. */
#ifndef BERTH_RUNTIME_FORK_H
#define BERTH_RUNTIME_FORK_H

/* Has forks call the contexts' handlers. berth's own are there from the start. */
void watch_for_fork(void);

#endif
