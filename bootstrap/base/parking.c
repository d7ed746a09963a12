/* Decides when parked descriptors can be closed or reused. It asks the kernel for the file's locks,
 * and searches /proc/thread-self/fd for the other descriptors that the process has for the file. */
#include "parking.h"

#include "lock_records.h"

#include <dirent.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_WATCHED = 64,
    OPEN_MODE = O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | O_DIRECT | O_NOATIME
};

/* Whether the process has a descriptor for the file other than `number` and those in the records.
 * If `mark` is not 0, only a descriptor for which F_GETSIG gives it counts. Without /proc the
 * answer is `otherwise`. */
static bool is_open_elsewhere(int number, const struct stat *file, int mark, bool otherwise) {
    uint64_t entries[64];
    struct stat status;
    int folder = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_CLOEXEC);
    bool is = folder < 0 && otherwise;
    for (ssize_t size = 0; !is && (size = getdents64(folder, entries, sizeof entries)) > 0;)
        for (const char *at = (const char *)entries; !is && at < (const char *)entries + size;) {
            const struct dirent64 *entry = (const void *)at;
            int other = entry->d_name[0] == '.' ? number : (int)strtol(entry->d_name, NULL, 10);
            at += entry->d_reclen;
            is = other != number && fstat(other, &status) == 0 && status.st_ino == file->st_ino &&
                 status.st_dev == file->st_dev && !records_have(other, file) &&
                 (!mark || fcntl(other, F_GETSIG) == mark);
        }
    syscall(SYS_close, folder);
    return is;
}

/* Whether another descriptor shares this one's open file description. F_SETSIG serves to mark the
 * description: its signal belongs to that, and does nothing for a regular file. */
static bool has_duplicate(int number, const struct stat *status) {
    int signal = fcntl(number, F_GETSIG);
    fcntl(number, F_SETSIG, SIGRTMAX);
    bool has = is_open_elsewhere(number, status, SIGRTMAX, true);
    fcntl(number, F_SETSIG, signal);
    return has;
}

void parking_sweep(const struct stat *status) {
    struct lock_file *guard = holder_parked(status, O_WRONLY);
    struct lock_file *parked = NULL;
    FOR_EACH_OF_FILE (each, status)
        parked = record_is_parked(each) ? each : parked;
    if (!parked)
        return;
    if (!guard || !set_whole_lock(guard->number, F_WRLCK)) {
        struct flock lock = some_lock_on(parked->number);
        bool may_be_hosts =
            lock.l_type == F_RDLCK || (lock.l_type == F_WRLCK && lock.l_pid == getpid());
        if (is_open_elsewhere(-1, status, 0, may_be_hosts) && (guard || lock.l_type != F_UNLCK))
            return;
        guard = NULL;
    }
    FOR_EACH_OF_FILE (each, status)
        if (each != guard && record_is_parked(each))
            record_close(each);
    if (guard)
        record_close(guard);
}

static bool is_watched(const struct stat *status) {
    FOR_EACH_OF_FILE (each, status)
        if (each->role == WATCHED)
            return true;
    return false;
}

void parking_watch(const struct stat *status) {
    static struct lock_file *watched[MOST_WATCHED];
    static size_t count;
    if (is_watched(status))
        return;
    struct lock_file **place = &watched[count++ % MOST_WATCHED];
    if (*place && (*place)->role == WATCHED)
        record_forget(*place);
    *place = record_add(WATCHED, -1, status, false);
}

bool parking_add(int number, const struct stat *status) {
    struct lock_file *record = record_add(PARKED, number, status, false);
    if (!record)
        return false;
    if (is_watched(status) && !holder_parked(status, -1))
        holder_open(number, status);
    parking_sweep(status);
    if (record->role == PARKED && !has_duplicate(number, status)) {
        record->is_alone = true;
        record_counts()->reusable++;
        flock(number, LOCK_UN);
        set_whole_lock(number, F_UNLCK);
    }
    if (record->role == PARKED)
        fcntl(number, F_SETFD, FD_CLOEXEC);
    return true;
}

struct lock_file *parking_find_reusable(const struct stat *status, int flags) {
    struct lock_file *found = NULL;
    size_t count = 0;
    FOR_EACH_OF_FILE (each, status)
        if (each->role == PARKED && each->is_alone && !((each->flags ^ flags) & OPEN_MODE) &&
            record_is_open(each)) {
            found = each;
            count++;
        }
    return count >= PARKED_BEFORE_REUSE ? found : NULL;
}
