/* A context's record locks, which belong to it as they would to a process. base/lock_files.h says
 * how. */
#ifndef BERTH_HOOKS_COMMON_RECORD_LOCKS_H
#define BERTH_HOOKS_COMMON_RECORD_LOCKS_H

#include "context/resource.h"

#include <fcntl.h>

extern const struct resource record_lock_resource;

static inline bool is_record_lock_command(int command) {
    return command == F_GETLK || command == F_SETLK || command == F_SETLKW;
}

/* Makes a call of fcntl, and gives 0 or a negative errno. */
typedef long lock_caller(int number, int command, struct flock *lock);

/* fcntl with one of those commands. It gives 0 or a negative errno. */
long record_lock_call(struct context *context, int number, int command, struct flock *lock,
                      lock_caller *call);
/* The same through libc, and with its way of failing. */
int record_lock(struct context *context, int number, int command, struct flock *lock);

#endif
