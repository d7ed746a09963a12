/* Splits --watch into two processes. The **worker** runs the program and reloads it in place. The
 * supervisor outlives it, and starts another after a crash or when a version cannot be unloaded. */
#ifndef BERTH_WATCH_SUPERVISOR_H
#define BERTH_WATCH_SUPERVISOR_H

#include <stdbool.h>

/* Returns in each new worker, and never in the supervisor. */
void supervise(void);

/* The rest is for the worker. */
/* Follows a file, and records it so that the supervisor can follow it after a crash. */
void worker_follow(const char *path);
/* Records the version's name for messages, and how long it gets between SIGTERM and SIGKILL. */
void worker_begin_version(const char *name, int timeout_ms);
/* Has the supervisor stop this process and all below it, and start afresh. */
_Noreturn void worker_restart(void);
bool worker_is_being_stopped(void);
/* Tells the supervisor to end with this process, and not to start another. */
void worker_end_command(void);

#endif
