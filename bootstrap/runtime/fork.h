/* Keeping berth whole across a fork. */
#ifndef BERTH_RUNTIME_FORK_H
#define BERTH_RUNTIME_FORK_H

void watch_for_fork(void);

#endif
