#include "lock_files.h"

#include "process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BUCKETS = 256,
    MOST_WATCHED = 64,
    PARKED_BEFORE_REUSE = 16, /* for one file */
    OPEN_MODE = O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | O_DIRECT | O_NOATIME
};

enum role {
    UNUSED,
    WATCHED, /* no descriptor: the host has been seen to lock the file */
    HOLDER,  /* without an owner, it is parked */
    PARKED
};

/* Records are never freed, so that they can be searched without the mutex. */
struct lock_file {
    struct lock_file *next;
    _Atomic(enum role) role;
    _Atomic(const void *) owner;
    _Atomic dev_t device;
    _Atomic ino_t inode;
    atomic_uint users; /* calls that are using the holder */
    int number;
    int flags;
    bool is_alone; /* no other descriptor shares its open file description */
};

static _Atomic(struct lock_file *) buckets[BUCKETS];
static atomic_uint in_use;   /* records */
static atomic_uint reusable; /* parked descriptors that are alone */
static atomic_flag mutex = ATOMIC_FLAG_INIT;
static atomic_uint forks_begun, forks_ended;

#define FOR_EACH_IN(each, bucket)                                                                  \
    for (struct lock_file * (each) = buckets[bucket]; (each); (each) = (each)->next)
#define FOR_EACH_OF_FILE(each, status)                                                             \
    FOR_EACH_IN(each, (status)->st_ino % BUCKETS) if (is_for(each, status))

struct section {
    sigset_t mask;
    int error;
};

/* With signals blocked, no handler can wait for its own thread, and no stop can end the holder. */
static struct section enter(void) {
    struct section section = {.error = errno};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &section.mask);
    while (atomic_flag_test_and_set(&mutex))
        sched_yield();
    return section;
}

static void leave(const struct section *section) {
    atomic_flag_clear(&mutex);
    pthread_sigmask(SIG_SETMASK, &section->mask, NULL);
    errno = section->error;
}

static bool is_for(const struct lock_file *record, const struct stat *status) {
    return record->role != UNUSED && record->inode == status->st_ino &&
           record->device == status->st_dev;
}

/* Other code may have closed the descriptor unseen, and the number be somebody else's by now. */
static bool is_open(const struct lock_file *record) {
    struct stat status;
    return record->role >= HOLDER && fstat(record->number, &status) == 0 && is_for(record, &status);
}

static void forget(struct lock_file *record) {
    reusable -= record->role == PARKED && record->is_alone;
    record->owner = NULL;
    record->role = UNUSED;
    in_use--;
}

static struct lock_file *unused_record(size_t bucket) {
    enum {
        AT_A_TIME = 64
    };
    static struct lock_file *fresh;
    static size_t fresh_count;
    FOR_EACH_IN(each, bucket)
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

static struct lock_file *add_record(enum role role, int number, const struct stat *status,
                                    bool is_alone) {
    struct lock_file *record = unused_record(status->st_ino % BUCKETS);
    if (!record)
        return NULL;
    record->device = status->st_dev;
    record->inode = status->st_ino;
    record->number = number;
    record->flags = fcntl(number, F_GETFL);
    record->is_alone = is_alone;
    record->role = role;
    reusable += role == PARKED && is_alone;
    in_use++;
    return record;
}

static bool set_whole_lock(int number, short type) {
    return fcntl(number, F_OFD_SETLK, &(struct flock){.l_type = type}) == 0;
}

/* One of the locks that anybody else has on the file; its type is F_UNLCK if there is none. */
static struct flock some_lock_on(int number) {
    struct flock found = {.l_type = F_WRLCK};
    return fcntl(number, F_OFD_GETLK, &found) == 0 ? found : (struct flock){.l_type = F_UNLCK};
}

static bool is_recorded(int number, const struct stat *status) {
    FOR_EACH_OF_FILE(each, status)
    if (each->role >= HOLDER && each->number == number)
        return true;
    return false;
}

/* Whether the process has another descriptor for the file than `number` and those here, and for
 * which F_GETSIG gives `mark`, unless that is 0. Without /proc it gives `otherwise`. */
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
                 status.st_dev == file->st_dev && !is_recorded(other, file) &&
                 (!mark || fcntl(other, F_GETSIG) == mark);
        }
    syscall(SYS_close, folder);
    return is;
}

/* The signal of F_SETSIG belongs to the description, and does nothing for a regular file. */
static bool has_duplicate(int number, const struct stat *status) {
    int signal = fcntl(number, F_GETSIG);
    fcntl(number, F_SETSIG, SIGRTMAX);
    bool has = is_open_elsewhere(number, status, SIGRTMAX, true);
    fcntl(number, F_SETSIG, signal);
    return has;
}

/* A holder is a description of berth's own, for reading and writing if it may be. A fork in the
 * meantime would give the child a copy that it does not know to close. */
static struct lock_file *open_holder(int number, const struct stat *status) {
    char path[40] = "/proc/thread-self/fd/";
    char *digit = path + strlen(path);
    for (int rest = number / 10; rest; rest /= 10)
        digit++;
    for (int rest = number; rest || *digit != '/'; rest /= 10)
        *digit-- = (char)('0' + rest % 10);
    unsigned ended = forks_ended;
    int flags = O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int holder = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | flags);
    if (holder < 0)
        holder =
            (int)syscall(SYS_openat, AT_FDCWD, path, (fcntl(number, F_GETFL) & O_ACCMODE) | flags);
    bool is_alone = holder >= 0;
    if (holder < 0)
        holder = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct lock_file *record = holder < 0 ? NULL : add_record(HOLDER, holder, status, is_alone);
    if (record)
        record->is_alone &= forks_begun == ended;
    return record;
}

static bool allows(const struct lock_file *holder, int access) {
    int has = holder->flags & O_ACCMODE;
    return access < 0 || has == O_RDWR || has == access;
}

static bool is_parked(const struct lock_file *record) {
    return record->role >= HOLDER && !record->owner && !record->users;
}

static struct lock_file *parked_holder(const struct stat *status, int access) {
    FOR_EACH_OF_FILE(each, status)
    if (each->role == HOLDER && is_parked(each) && each->is_alone && allows(each, access) &&
        is_open(each))
        return each;
    return NULL;
}

static void close_record(struct lock_file *record) {
    if (is_open(record))
        syscall(SYS_close, record->number);
    forget(record);
}

/* Closes the file's parked descriptors, if the host can lose no lock by that. A look at the locks
 * would not do, since the host may take one just afterwards. So a holder **guards** the closes,
 * with a lock on the whole file that goes with the last of them. Failing that, the host must have
 * no descriptor. */
static void sweep(const struct stat *status) {
    struct lock_file *guard = parked_holder(status, O_WRONLY);
    struct lock_file *parked = NULL;
    FOR_EACH_OF_FILE(each, status)
    parked = is_parked(each) ? each : parked;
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
    FOR_EACH_OF_FILE(each, status)
    if (each != guard && is_parked(each))
        close_record(each);
    if (guard)
        close_record(guard);
}

/* A forked child may have a copy of the holder, so closing that would not drop its locks. */
static void disown(struct lock_file *holder) {
    holder->owner = NULL;
    if (is_open(holder))
        set_whole_lock(holder->number, F_UNLCK);
}

static struct lock_file *find_holder(const void *owner, const struct stat *status) {
    FOR_EACH_OF_FILE(each, status)
    if (owner && each->owner == owner)
        return each;
    return NULL;
}

static struct lock_file *use_holder(const void *owner, const struct stat *status) {
    struct lock_file *holder = find_holder(owner, status);
    if (!holder)
        return NULL;
    holder->users++;
    if (holder->owner == owner && is_for(holder, status))
        return holder;
    holder->users--;
    return NULL;
}

struct lock_file *lock_file_hold(const void *owner, int number, const struct stat *status,
                                 int access) {
    struct lock_file *holder = use_holder(owner, status);
    if (holder && allows(holder, access) && is_open(holder))
        return holder;
    if (holder)
        holder->users--;
    struct section section = enter();
    if ((holder = find_holder(owner, status)) && !is_open(holder)) {
        forget(holder);
        holder = NULL;
    }
    if (!holder && !(holder = parked_holder(status, O_RDWR)))
        holder = open_holder(number, status);
    if (holder)
        holder->owner = owner;
    if (holder && !allows(holder, access))
        holder = NULL;
    if (holder)
        holder->users++;
    leave(&section);
    return holder;
}

int lock_file_number(const struct lock_file *holder) {
    return holder->number;
}

/* Another thread may have closed the file while this one was waiting for its lock. */
void lock_file_release(struct lock_file *holder) {
    if (holder->owner) {
        holder->users--;
        return;
    }
    struct section section = enter();
    struct stat status = {.st_dev = holder->device, .st_ino = holder->inode};
    disown(holder);
    holder->users--;
    sweep(&status);
    leave(&section);
}

static bool is_known(const struct stat *status) {
    FOR_EACH_OF_FILE(each, status)
    return true;
    return false;
}

static bool is_watched(const struct stat *status) {
    FOR_EACH_OF_FILE(each, status)
    if (each->role == WATCHED)
        return true;
    return false;
}

/* From now on a close of this file is guarded, also at a moment when the host has no lock. */
static void watch(const struct stat *status) {
    static struct lock_file *watched[MOST_WATCHED];
    static size_t count;
    struct lock_file **place = &watched[count++ % MOST_WATCHED];
    if (*place && (*place)->role == WATCHED)
        forget(*place);
    *place = add_record(WATCHED, -1, status, false);
}

/* A parked descriptor stays open, so what its close would have ended is ended here. */
static bool park(int number, const struct stat *status) {
    struct lock_file *record = add_record(PARKED, number, status, false);
    if (!record)
        return false;
    if (is_watched(status) && !parked_holder(status, -1))
        open_holder(number, status);
    sweep(status);
    if (record->role == PARKED && !has_duplicate(number, status)) {
        record->is_alone = true;
        reusable++;
        flock(number, LOCK_UN);
        set_whole_lock(number, F_UNLCK);
    }
    if (record->role == PARKED)
        fcntl(number, F_SETFD, FD_CLOEXEC);
    return true;
}

/* A vforked child has descriptors and locks of its own, but its parent's memory. */
static bool is_file_of_this_process(int number, struct stat *status) {
    return fstat(number, status) == 0 && S_ISREG(status->st_mode) && getpid() == recorded_process();
}

bool lock_files_take_over(const void *owner, int number) {
    struct stat status;
    int error = errno;
    struct flock lock = some_lock_on(number);
    bool is_locked = lock.l_type != F_UNLCK;
    bool matters = (is_locked || in_use) && is_file_of_this_process(number, &status) &&
                   (is_locked || is_known(&status));
    errno = error;
    if (!matters)
        return false;
    struct section section = enter();
    struct lock_file *holder = find_holder(owner, &status);
    if (holder)
        disown(holder);
    if (is_locked && lock.l_pid == getpid() && !is_watched(&status))
        watch(&status);
    bool is_taken = is_recorded(number, &status) || park(number, &status);
    leave(&section);
    return is_taken;
}

bool lock_files_matter(int number) {
    struct stat status;
    int error = errno;
    bool matters = some_lock_on(number).l_type != F_UNLCK ||
                   (in_use && is_file_of_this_process(number, &status) && is_known(&status));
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
    bool has = in_use && is_file_of_this_process(number, &status) && is_recorded(number, &status);
    errno = error;
    return has;
}

void lock_files_drop_for(const void *owner, int number) {
    struct stat status;
    if (!in_use)
        return;
    struct section section = enter();
    struct lock_file *holder =
        is_file_of_this_process(number, &status) ? find_holder(owner, &status) : NULL;
    if (holder)
        disown(holder);
    leave(&section);
}

/* The owner has no thread left, so one that was stopped in a wait for a lock no longer counts. What
 * others have parked gets another chance too. */
void lock_files_drop_all(const void *owner) {
    if (!in_use)
        return;
    struct section section = enter();
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        FOR_EACH_IN(each, bucket) {
            if (each->role == HOLDER && each->owner == owner) {
                disown(each);
                each->users = 0;
            }
            if (is_parked(each))
                sweep(&(struct stat){.st_dev = each->device, .st_ino = each->inode});
        }
    leave(&section);
}

static struct lock_file *reusable_for(const struct stat *status, int flags) {
    struct lock_file *found = NULL;
    size_t count = 0;
    FOR_EACH_OF_FILE(each, status)
    if (each->role == PARKED && each->is_alone && !((each->flags ^ flags) & OPEN_MODE) &&
        is_open(each)) {
        found = each;
        count++;
    }
    return count >= PARKED_BEFORE_REUSE ? found : NULL;
}

/* A child may still share the description and its position, so this waits until it is needed. */
int lock_files_reopen(int folder, const char *path, int flags) {
    struct stat status;
    if (reusable < PARKED_BEFORE_REUSE || (flags & (O_EXCL | O_PATH | O_DIRECTORY)))
        return -1;
    struct section section = enter();
    bool exists = getpid() == recorded_process() &&
                  fstatat(folder, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) == 0;
    struct lock_file *record = exists ? reusable_for(&status, flags) : NULL;
    int number =
        record && (!(flags & O_TRUNC) || ftruncate(record->number, 0) == 0) ? record->number : -1;
    if (number >= 0) {
        forget(record);
        lseek(number, 0, SEEK_SET);
        fcntl(number, F_SETFD, flags & O_CLOEXEC ? FD_CLOEXEC : 0);
    }
    leave(&section);
    return number;
}

void lock_files_before_fork(void) {
    forks_begun++;
}

/* A child inherits no record locks, and its closes drop none of the parent's. */
void lock_files_after_fork(bool is_child) {
    forks_ended++;
    if (!is_child)
        return;
    forks_ended = forks_begun;
    atomic_flag_clear(&mutex);
    for (size_t bucket = 0; in_use && bucket < BUCKETS; bucket++)
        FOR_EACH_IN(each, bucket) {
            each->users = 0;
            if (each->role != UNUSED)
                close_record(each);
        }
}
