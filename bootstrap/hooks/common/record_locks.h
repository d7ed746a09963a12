/* A context's record locks (fcntl's F_SETLK), which belong to it as they would to a process. */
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

/* fcntl with F_GETLK, F_SETLK or F_SETLKW, for the context. It gives 0 or a negative errno. */
long record_lock_call(struct context *context, int number, int command, struct flock *lock,
                      lock_caller *call);
/* record_lock_call through libc's fcntl. It gives 0, or -1 with errno set. */
int record_lock(struct context *context, int number, int command, struct flock *lock);

#endif
