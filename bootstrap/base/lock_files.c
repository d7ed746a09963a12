/* Decides when a record lock or a close needs a holder or a parked descriptor. lock_records.c has
 * the table of those, and parking.c decides when a parked one can be closed. Most calls first look
 * without the table's mutex, and take it only if they have something to change. */
#include "lock_files.h"

#include "lock_records.h"
#include "parking.h"
#include "process.h"

#include <errno.h>
#include <unistd.h>

/* Finds the owner's holder without the mutex. The record may change meanwhile, so it is checked
 * again once `users` keeps it from being closed or reused. */
static struct lock_file *use_holder(const void *owner, const struct stat *status) {
    struct lock_file *holder = holder_find(owner, status);
    if (!holder)
        return NULL;
    holder->users++;
    if (holder->owner == owner && record_is_for(holder, status))
        return holder;
    holder->users--;
    return NULL;
}

struct lock_file *lock_file_hold(const void *owner, int number, const struct stat *status,
                                 int access) {
    struct lock_file *holder = use_holder(owner, status);
    if (holder && holder_allows(holder, access) && record_is_open(holder))
        return holder;
    if (holder)
        holder->users--;
    struct section section = records_lock();
    if ((holder = holder_find(owner, status)) && !record_is_open(holder)) {
        record_forget(holder);
        holder = NULL;
    }
    if (!holder && !(holder = holder_parked(status, O_RDWR)))
        holder = holder_open(number, status);
    if (holder)
        holder->owner = owner;
    if (holder && !holder_allows(holder, access))
        holder = NULL;
    if (holder)
        holder->users++;
    records_unlock(&section);
    return holder;
}

int lock_file_number(const struct lock_file *holder) {
    return holder->number;
}

/* Another thread may have closed the file while this one was waiting for a record lock. The holder
 * then has no owner, so the lock that the wait has gained is dropped here. */
void lock_file_release(struct lock_file *holder) {
    if (holder->owner) {
        holder->users--;
        return;
    }
    struct section section = records_lock();
    struct stat status = {.st_dev = holder->device, .st_ino = holder->inode};
    holder_disown(holder);
    holder->users--;
    parking_sweep(&status);
    records_unlock(&section);
}

static bool is_known(const struct stat *status) {
    FOR_EACH_OF_FILE (each, status)
        return true;
    return false;
}

/* Whether the descriptor is of a regular file, and the records describe this process. A vforked
 * child shares the records with its parent, but has descriptors and locks of its own. */
static bool is_file_of_this_process(int number, struct stat *status) {
    return fstat(number, status) == 0 && S_ISREG(status->st_mode) && getpid() == recorded_process();
}

bool lock_files_take_over(const void *owner, int number) {
    struct stat status;
    int error = errno;
    struct flock lock = some_lock_on(number);
    bool is_locked = lock.l_type != F_UNLCK;
    bool matters = (is_locked || record_counts()->in_use) &&
                   is_file_of_this_process(number, &status) && (is_locked || is_known(&status));
    errno = error;
    if (!matters)
        return false;
    struct section section = records_lock();
    struct lock_file *holder = holder_find(owner, &status);
    if (holder)
        holder_disown(holder);
    if (is_locked && lock.l_pid == getpid())
        parking_watch(&status);
    bool is_taken = records_have(number, &status) || parking_add(number, &status);
    records_unlock(&section);
    return is_taken;
}

bool lock_files_matter(int number) {
    struct stat status;
    int error = errno;
    bool matters =
        some_lock_on(number).l_type != F_UNLCK ||
        (record_counts()->in_use && is_file_of_this_process(number, &status) && is_known(&status));
    errno = error;
    return matters;
}

void close_sparing_locks(int number) {
    if (!lock_files_take_over(NULL, number))
        close(number);
}

bool lock_files_have(int number) {
    struct stat status;
    int error = errno;
    bool has = record_counts()->in_use && is_file_of_this_process(number, &status) &&
               records_have(number, &status);
    errno = error;
    return has;
}

/* Gives a holder that has this number another, since a context takes the number for a free one.
 * False if no holder has it, or none is left. */
static bool move_holder(int number, const struct stat *status) {
    FOR_EACH_OF_FILE (each, status) {
        if (!each->owner || each->number != number)
            continue;
        int copy = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (copy >= 0)
            each->number = copy;
        return copy >= 0;
    }
    return false;
}

void lock_files_drop_for(const void *owner, int number) {
    struct stat status;
    if (!record_counts()->in_use)
        return;
    struct section section = records_lock();
    bool is_contexts = is_file_of_this_process(number, &status) && !move_holder(number, &status);
    struct lock_file *holder = is_contexts ? holder_find(owner, &status) : NULL;
    if (holder)
        holder_disown(holder);
    records_unlock(&section);
}

/* The owner has no thread left, so `users` is cleared: a thread that was stopped in a wait for a
 * lock has never released its holder. All parked descriptors get another chance to be closed
 * too. */
void lock_files_drop_all(const void *owner) {
    if (!record_counts()->in_use)
        return;
    struct section section = records_lock();
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        FOR_EACH_IN_BUCKET (each, bucket) {
            if (each->role == HOLDER && each->owner == owner) {
                holder_disown(each);
                each->users = 0;
            }
            if (record_is_parked(each))
                parking_sweep(&(struct stat){.st_dev = each->device, .st_ino = each->inode});
        }
    records_unlock(&section);
}

/* A child process may still share a parked descriptor's description, and so its position. Reuse
 * therefore begins only once many descriptors are parked. */
int lock_files_reopen(int folder, const char *path, int flags) {
    struct stat status;
    if (record_counts()->reusable < PARKED_BEFORE_REUSE ||
        (flags & (O_EXCL | O_PATH | O_DIRECTORY)))
        return -1;
    struct section section = records_lock();
    bool exists = getpid() == recorded_process() &&
                  fstatat(folder, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) == 0;
    struct lock_file *record = exists ? parking_find_reusable(&status, flags) : NULL;
    int number =
        record && (!(flags & O_TRUNC) || ftruncate(record->number, 0) == 0) ? record->number : -1;
    if (number >= 0) {
        record_forget(record);
        lseek(number, 0, SEEK_SET);
        fcntl(number, F_SETFD, flags & O_CLOEXEC ? FD_CLOEXEC : 0);
    }
    records_unlock(&section);
    return number;
}

void lock_files_before_fork(void) {
    record_counts()->forks_begun++;
}

/* A child closes all holders and parked descriptors. It inherits no record locks, and its closes
 * drop none of the parent's. */
void lock_files_after_fork(bool is_child) {
    record_counts()->forks_ended++;
    if (!is_child)
        return;
    record_counts()->forks_ended = record_counts()->forks_begun;
    records_break_lock();
    for (size_t bucket = 0; record_counts()->in_use && bucket < BUCKETS; bucket++)
        FOR_EACH_IN_BUCKET (each, bucket) {
            each->users = 0;
            if (each->role != UNUSED)
                record_close(each);
        }
}
