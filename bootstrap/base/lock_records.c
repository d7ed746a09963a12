/* A hash table by inode, with a chain of records in each bucket. Signal handlers use it, so the
 * mutex is a spin lock and the records come from mmap. Files are opened and closed by raw system
 * calls, which are no cancellation points. */
#include "lock_records.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic(struct lock_file *) buckets[BUCKETS];
static struct record_counts counts;
static atomic_flag mutex = ATOMIC_FLAG_INIT;

struct record_counts *record_counts(void) {
    return &counts;
}

struct lock_file *records_first(size_t bucket) {
    return buckets[bucket];
}

void records_break_lock(void) {
    atomic_flag_clear(&mutex);
}

struct section records_lock(void) {
    struct section section = {.error = errno};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &section.mask);
    while (atomic_flag_test_and_set(&mutex))
        sched_yield();
    return section;
}

void records_unlock(const struct section *section) {
    atomic_flag_clear(&mutex);
    pthread_sigmask(SIG_SETMASK, &section->mask, NULL);
    errno = section->error;
}

bool record_is_for(const struct lock_file *record, const struct stat *status) {
    return record->role != UNUSED && record->inode == status->st_ino &&
           record->device == status->st_dev;
}

bool record_is_open(const struct lock_file *record) {
    struct stat status;
    return record->role >= HOLDER && fstat(record->number, &status) == 0 &&
           record_is_for(record, &status);
}

void record_forget(struct lock_file *record) {
    counts.reusable -= record->role == PARKED && record->is_alone;
    record->owner = NULL;
    record->role = UNUSED;
    counts.in_use--;
}

static struct lock_file *unused_record(size_t bucket) {
    enum {
        AT_A_TIME = 64
    };
    static struct lock_file *fresh;
    static size_t fresh_count;
    FOR_EACH_IN_BUCKET (each, bucket)
        if (each->role == UNUSED && !each->users)
            return each;
    if (!fresh_count) {
        fresh = mmap(NULL, AT_A_TIME * sizeof *fresh, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (fresh == MAP_FAILED)
            return NULL;
        fresh_count = AT_A_TIME;
    }
    struct lock_file *record = &fresh[--fresh_count];
    record->next = buckets[bucket];
    buckets[bucket] = record;
    return record;
}

struct lock_file *record_add(enum role role, int number, const struct stat *status, bool is_alone) {
    struct lock_file *record = unused_record(status->st_ino % BUCKETS);
    if (!record)
        return NULL;
    record->device = status->st_dev;
    record->inode = status->st_ino;
    record->number = number;
    record->flags = fcntl(number, F_GETFL);
    record->is_alone = is_alone;
    record->role = role;
    counts.reusable += role == PARKED && is_alone;
    counts.in_use++;
    return record;
}

bool records_have(int number, const struct stat *status) {
    FOR_EACH_OF_FILE (each, status)
        if (each->role >= HOLDER && each->number == number)
            return true;
    return false;
}

bool record_is_parked(const struct lock_file *record) {
    return record->role >= HOLDER && !record->owner && !record->users;
}

void record_close(struct lock_file *record) {
    if (record_is_open(record))
        syscall(SYS_close, record->number);
    record_forget(record);
}

bool set_whole_lock(int number, short type) {
    return fcntl(number, F_OFD_SETLK, &(struct flock){.l_type = type}) == 0;
}

struct flock some_lock_on(int number) {
    struct flock found = {.l_type = F_WRLCK};
    return fcntl(number, F_OFD_GETLK, &found) == 0 ? found : (struct flock){.l_type = F_UNLCK};
}

/* Opening the file through /proc gives a new open file description. Failing that, the holder is a
 * duplicate, and so is not alone. Nor is it alone after a fork in the meantime, which would give
 * the child a copy that it does not know to close. */
struct lock_file *holder_open(int number, const struct stat *status) {
    char path[40] = "/proc/thread-self/fd/";
    char *digit = path + strlen(path);
    for (int rest = number / 10; rest; rest /= 10)
        digit++;
    for (int rest = number; rest || *digit != '/'; rest /= 10)
        *digit-- = (char)('0' + rest % 10);
    unsigned ended = counts.forks_ended;
    int flags = O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int holder = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | flags);
    if (holder < 0)
        holder =
            (int)syscall(SYS_openat, AT_FDCWD, path, (fcntl(number, F_GETFL) & O_ACCMODE) | flags);
    bool is_alone = holder >= 0;
    if (holder < 0)
        holder = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct lock_file *record = holder < 0 ? NULL : record_add(HOLDER, holder, status, is_alone);
    if (record)
        record->is_alone &= counts.forks_begun == ended;
    return record;
}

bool holder_allows(const struct lock_file *holder, int access) {
    int has = holder->flags & O_ACCMODE;
    return access < 0 || has == O_RDWR || has == access;
}

struct lock_file *holder_parked(const struct stat *status, int access) {
    FOR_EACH_OF_FILE (each, status)
        if (each->role == HOLDER && record_is_parked(each) && each->is_alone &&
            holder_allows(each, access) && record_is_open(each))
            return each;
    return NULL;
}

void holder_disown(struct lock_file *holder) {
    holder->owner = NULL;
    if (record_is_open(holder))
        set_whole_lock(holder->number, F_UNLCK);
}

struct lock_file *holder_find(const void *owner, const struct stat *status) {
    FOR_EACH_OF_FILE (each, status)
        if (owner && each->owner == owner)
            return each;
    return NULL;
}
