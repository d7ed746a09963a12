/* This process and its children. */
#ifndef BERTH_BASE_PROCESS_H
#define BERTH_BASE_PROCESS_H

#include <sys/types.h>

/* The process that berth's records describe. A vforked child's getpid() differs. */
pid_t recorded_process(void);
void record_process(void);

/* The child's status as a shell would give it; -1 if something else has taken that. */
int process_wait(pid_t child);

#endif
