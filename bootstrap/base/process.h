/* The process's id and its count of forks, and waiting for a child. */
#ifndef BERTH_BASE_PROCESS_H
#define BERTH_BASE_PROCESS_H

#include <sys/types.h>

/* The process that berth's records describe. A vforked child's getpid() differs. */
pid_t recorded_process(void);
/* Makes that the calling process. It is called when berth starts, and in a forked child. */
void record_process(void);

/* Waits for the child, and gives its status as a shell would. -1 if other code has reaped it. */
int process_wait(pid_t child);

/* A context that has been restored is told another process id, as a forked child would be. That id
 * is the real one with a number in the upper bits, which no real id has. real_process_id takes the
 * number off again. */
enum {
    PROCESS_ID_BITS = 22
};

static inline pid_t real_process_id(pid_t id) {
    return id > 0 ? id & ((1 << PROCESS_ID_BITS) - 1) : id;
}

/* A count that rises at each fork, so that a change shows that the process has forked. Each way of
 * forking must call count_fork. */
unsigned forks_counted(void);
void count_fork(void);

#endif
