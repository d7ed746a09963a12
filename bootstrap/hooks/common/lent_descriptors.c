/* An executable closes and replaces whatever descriptors it likes, and leaves the kernel to close
 * its own. A host that outlives it must keep its descriptors, and not collect the program's.
 *
 * The host's other threads go on opening files meanwhile, so a descriptor counts as the program's
 * only if a hook has seen it opened. All this may run in a signal handler. */
#include "lent_descriptors.h"

#include "base/error.h"
#include "base/macros.h"
#include "glibc/streams.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TRACKED = 1 << 16,
    MAX_SPARES = 64,
    /* Out of the way of the numbers that programs expect, and of those that shells pick. */
    FIRST_SPARE = 40
};

enum owner {
    UNKNOWN,
    PROGRAM,
    HOST,      /* close-on-exec, so a new process would not have it */
    INHERITED, /* the host's too */
    FLAGGED,   /* inherited, and the program has set its flags */
    HIDDEN     /* inherited, and closed as far as the program knows */
};

static LARGE atomic_uchar owners[TRACKED];
static LARGE uint32_t identities[TRACKED]; /* of the host's */
static atomic_int limit;                   /* past the highest number that has an owner */
static _Atomic pid_t lender;

/* Copies of the host's descriptors whose numbers the program has taken. */
static struct spare {
    int number; /* AT_FDCWD for the current folder */
    int copy;   /* -1 if the number was free */
    bool inherited;
} spares[MAX_SPARES];
static atomic_size_t spare_count;

/* A child has descriptors of its own, but after vfork its parent's memory. */
static bool is_lent(void) {
    return lender && lender == getpid();
}

static enum owner owner_of(int number) {
    return number >= 0 && number < limit ? (enum owner)owners[number] : UNKNOWN;
}

static uint32_t identity_of(int number) {
    struct stat status;
    return fstat(number, &status) == 0 ? (uint32_t)(status.st_ino * 31 + status.st_dev) : 0;
}

/* The host may have closed it since, and the number gone to a call that has no hook. */
static bool is_hosts(int number) {
    return owner_of(number) >= HOST && identities[number] == identity_of(number);
}

static bool is_shared(int number) {
    return owner_of(number) == INHERITED || owner_of(number) == FLAGGED;
}

bool descriptor_is_hidden(int number) {
    if (is_shared(number) || !is_hosts(number) || !is_lent())
        return false;
    errno = EBADF;
    return true;
}

static int set_owner(int number, enum owner owner) {
    if (number <= STDERR_FILENO || number >= TRACKED)
        return number;
    if (owner >= HOST)
        identities[number] = identity_of(number);
    owners[number] = (unsigned char)owner;
    for (int end = limit; end <= number && !atomic_compare_exchange_weak(&limit, &end, number + 1);)
        continue;
    return number;
}

int descriptor_opened(int number) {
    return is_lent() ? set_owner(number, PROGRAM) : number;
}

void descriptor_flags_changed(int number) {
    if (owner_of(number) == INHERITED && is_hosts(number) && is_lent())
        set_owner(number, FLAGGED);
}

void descriptors_forget(int number) {
    if (owner_of(number) == PROGRAM && is_lent())
        set_owner(number, UNKNOWN);
}

static int copy_aside(int number) {
    int copy = fcntl(number, F_DUPFD_CLOEXEC, FIRST_SPARE);
    if (copy < 0 && errno != EBADF) /* the limit is lower than that */
        copy = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return set_owner(copy, HOST);
}

static bool add_spare(int number, int source, bool inherited) {
    if (spare_count == MAX_SPARES) {
        errno = EMFILE;
        return false;
    }
    int copy = copy_aside(source);
    if (copy < 0 && errno != EBADF)
        return false;
    spares[spare_count++] = (struct spare){number, copy, inherited};
    return true;
}

bool descriptor_vacate(int number) {
    if (!is_hosts(number) || !is_lent())
        return true;
    for (size_t i = 0; i < spare_count; i++)
        if (spares[i].copy == number) {
            int copy = copy_aside(number);
            spares[i].copy = copy < 0 ? number : copy;
            return copy >= 0;
        }
    return add_spare(number, number, owner_of(number) != HOST);
}

static bool is_inherited(int number) {
    return fcntl(number, F_GETFD) == 0;
}

static bool note_hosts(void) {
    DIR *folder = opendir("/proc/thread-self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int number = atoi(entry->d_name);
        if (number != dirfd(folder))
            set_owner(number, is_inherited(number) ? INHERITED : HOST);
    }
    return folder && closedir(folder) == 0;
}

/* A folder that may not be searched cannot be opened, nor returned to. */
static bool add_folder(void) {
    int folder = open(".", O_PATH | O_CLOEXEC);
    if (folder < 0)
        return errno == EACCES;
    bool added = add_spare(AT_FDCWD, folder, false);
    close(folder);
    return added;
}

/* libc closes the standard three past the hooks, so they are set aside beforehand. */
berth_status descriptors_lend(void) {
    bool whole = note_hosts() && add_folder();
    for (int number = 0; whole && number <= STDERR_FILENO; number++)
        whole = add_spare(number, number, is_inherited(number));
    berth_status status = whole ? BERTH_OK : fail_system("cannot set the host's descriptors aside");
    lender = getpid();
    if (status)
        descriptors_take_back();
    return status;
}

static bool is_programs(FILE *stream, void *unused) {
    (void)unused;
    return owner_of(stream_number(stream)) == PROGRAM;
}

void descriptors_close_own(bool discard_output) {
    for (FILE *stream; (stream = streams_find(is_programs, NULL));) {
        if (discard_output)
            __fpurge(stream);
        set_owner(stream_number(stream), UNKNOWN);
        fclose(stream);
    }
    for (int number = 0; number < limit; number++)
        if (owner_of(number) == PROGRAM)
            close(set_owner(number, UNKNOWN));
}

static void put_back(const struct spare *spare) {
    if (spare->copy < 0) {
        close(spare->number);
        return;
    }
    if (spare->number != AT_FDCWD)
        dup3(spare->copy, spare->number, spare->inherited ? 0 : O_CLOEXEC);
    else if (fchdir(spare->copy) != 0)
        errno = 0; /* it may no longer be searched */
    close(spare->copy);
}

void descriptors_take_back(void) {
    lender = 0;
    while (spare_count)
        put_back(&spares[--spare_count]);
    for (int number = 0; number < limit; number++)
        if (atomic_exchange(&owners[number], UNKNOWN) >= FLAGGED)
            fcntl(number, F_SETFD, 0);
    limit = 0;
}

/* close is a cancellation point, which fork and close_range are not. */
static int close_at_once(int number) {
    return (int)syscall(SYS_close, number);
}

static int close_with(int (*close_function)(int), int number) {
    if (descriptor_is_hidden(number))
        return -1;
    if (is_hosts(number) && is_lent())
        return fcntl(set_owner(number, HIDDEN), F_SETFD, FD_CLOEXEC);
    descriptors_forget(number);
    return close_function(number);
}

int descriptors_close(int number) {
    return close_with(close, number);
}

/* A forked child is the program's alone, so there the host's descriptors can really go. */
pid_t descriptors_fork(void) {
    bool lent = is_lent();
    pid_t child = fork();
    for (int number = 0; lent && child == 0 && number < limit; number++)
        if (!is_shared(number) && is_hosts(number))
            close_at_once(number);
    return child;
}

/* One that nobody is known to own may be another thread's, so it stays. */
int descriptors_close_range(unsigned first, unsigned last, int flags) {
    int error = errno;
    if (!is_lent() || first > last)
        return close_range(first, last, flags);
    if ((unsigned)flags & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE)) {
        errno = EINVAL;
        return -1;
    }
    for (unsigned at = first; at <= last && (at <= STDERR_FILENO || at < (unsigned)limit); at++) {
        int number = (int)at;
        if ((unsigned)flags & CLOSE_RANGE_CLOEXEC) {
            fcntl(number, F_SETFD, FD_CLOEXEC);
            descriptor_flags_changed(number);
        } else if (number <= STDERR_FILENO || owner_of(number) != UNKNOWN) {
            close_with(close_at_once, number);
        }
    }
    errno = error;
    return 0;
}

void descriptors_closefrom(int first) {
    if (is_lent())
        descriptors_close_range(first < 0 ? 0 : (unsigned)first, UINT_MAX, 0);
    else
        closefrom(first);
}
