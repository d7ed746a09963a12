/* The kernel gives record locks to the whole process, so contexts would not exclude each other.
 * Each command therefore becomes its F_OFD_ twin on the context's holder, which is a descriptor
 * that base/lock_files.h keeps for that context and file. */
#include "record_locks.h"

#include "base/lock_files.h"
#include "base/process.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/resource.h"
#include "image/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct record_locks {
    /* The context has forked this process, and is all that runs in it. It then uses the kernel's
     * own record locks, which unlike a holder's last through an exec. */
    bool has_process;
};

static void drop_all(struct context *context) {
    lock_files_drop_all(context);
}

static berth_status drop_at_restore(struct context *context, void *saved) {
    (void)saved;
    lock_files_drop_all(context);
    return BERTH_OK;
}

static void note_fork(struct context *context) {
    struct record_locks *own = resource_state(context, &record_lock_resource);
    own->has_process = innermost_frame() && innermost_frame()->context == context;
}

const struct resource record_lock_resource = {RESOURCE_STATE(struct record_locks),
                                              .traits = TRAIT_LOCKS_FILES, .undo = drop_all,
                                              .restore = drop_at_restore, .after_fork = note_fork};

/* Whether the context has a process to itself: a forked child, a final run or a vforked child. */
static bool has_process(const struct context *context) {
    const struct record_locks *own = resource_state(context, &record_lock_resource);
    const struct frame *run = frame_of_run();
    return own->has_process || (run && run->context == context && run_is_final()) ||
           getpid() != recorded_process();
}

/* The O_ACCMODE that the descriptor must allow, or -1 for any. */
static int access_for(int command, const struct flock *lock) {
    if (command == F_GETLK || (lock->l_type != F_RDLCK && lock->l_type != F_WRLCK))
        return -1;
    return lock->l_type == F_RDLCK ? O_RDONLY : O_WRONLY;
}

static bool is_allowed(int number, int access) {
    int flags = fcntl(number, F_GETFL);
    return !(flags & O_PATH) &&
           (access < 0 || (flags & O_ACCMODE) == O_RDWR || (flags & O_ACCMODE) == access);
}

/* The holder has a file position of its own, so SEEK_CUR is turned into SEEK_SET first. */
static bool make_absolute(int number, struct flock *lock) {
    if (lock->l_whence != SEEK_CUR)
        return true;
    lock->l_whence = SEEK_SET;
    return !__builtin_add_overflow(lock->l_start, lseek(number, 0, SEEK_CUR), &lock->l_start);
}

static long call_on_holder(int holder, int command, struct flock *lock, struct flock wanted,
                           lock_caller *call) {
    if (command != F_GETLK)
        return call(holder, command == F_SETLK ? F_OFD_SETLK : F_OFD_SETLKW, &wanted);
    long result = call(holder, F_OFD_GETLK, &wanted);
    if (result == 0 && wanted.l_type == F_UNLCK) {
        lock->l_type = F_UNLCK;
    } else if (result == 0) {
        /* The kernel gives -1 as the owner of a holder's lock. Code might pass that to kill(),
         * which would signal every process that it can. */
        wanted.l_pid = wanted.l_pid < 0 ? getpid() : wanted.l_pid;
        *lock = wanted;
    }
    return result;
}

long record_lock_call(struct context *context, int number, int command, struct flock *lock,
                      lock_caller *call) {
    struct stat status;
    if (!lock || has_process(context) || fstat(number, &status) != 0 || !S_ISREG(status.st_mode))
        return call(number, command, lock);
    struct flock wanted = *lock;
    int access = access_for(command, &wanted);
    wanted.l_pid = 0;
    if (!is_allowed(number, access)) /* let the kernel refuse it, so that the error is its own */
        return call(number, F_OFD_SETLK, &wanted);
    if (!make_absolute(number, &wanted))
        return -EOVERFLOW;
    resource_use(context, &record_lock_resource);
    struct lock_file *holder = lock_file_hold(context, number, &status, access);
    if (!holder)
        return -ENOLCK;
    long result = call_on_holder(lock_file_number(holder), command, lock, wanted, call);
    lock_file_release(holder);
    return result;
}

static long call_libc(int number, int command, struct flock *lock) {
    set_waiting(true);
    long result = fcntl(number, command, lock) == 0 ? 0 : -errno;
    set_waiting(false);
    return result;
}

int record_lock(struct context *context, int number, int command, struct flock *lock) {
    int error = errno;
    long result = record_lock_call(context, number, command, lock, call_libc);
    errno = result ? (int)-result : error;
    return result ? -1 : 0;
}
