/* This process and its children. */
#ifndef BERTH_BASE_PROCESS_H
#define BERTH_BASE_PROCESS_H

#include <sys/types.h>

/* The process that berth's records describe. A vforked child's getpid() differs. */
pid_t recorded_process(void);
void record_process(void);

/* The child's status as a shell would give it; -1 if something else has taken that. */
int process_wait(pid_t child);

/* A context that has been restored is told another process id, as a forked child would be. It is
 * the real one with a number in the bits that no real id has. This gives the real one for any id.
 */
enum {
    PROCESS_ID_BITS = 22
};

static inline pid_t real_process_id(pid_t id) {
    return id > 0 ? id & ((1 << PROCESS_ID_BITS) - 1) : id;
}

/* How often this process or an ancestor has begun to fork. Each fork must call count_fork. */
unsigned forks_counted(void);
void count_fork(void);

#endif
