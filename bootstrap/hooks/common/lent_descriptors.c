/* An executable closes and replaces whatever descriptors it likes, and leaves the kernel to close
 * its own. A host that outlives it must keep its descriptors, and not collect the program's.
 *
 * The host's other threads go on opening files meanwhile, so a descriptor counts as the program's
 * only if one of these hooks has seen it opened. They may run in a signal handler. */
#include "lending.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

void lock_stream_list(void) __asm__("_IO_list_lock");
void unlock_stream_list(void) __asm__("_IO_list_unlock");
FILE *first_stream(void) __asm__("_IO_iter_begin");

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
    HIDDEN     /* inherited, and closed as far as the program knows */
};

static atomic_uchar owners[TRACKED];
static uint32_t identities[TRACKED]; /* of the host's */
static atomic_int limit;             /* past the highest number that has an owner */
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

/* Whether it is open for the host alone. Sets errno as if it were closed. */
static bool is_unseen(int number) {
    if (owner_of(number) == INHERITED || !is_hosts(number) || !is_lent())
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

static int opened(int number) {
    return is_lent() ? set_owner(number, PROGRAM) : number;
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

/* Before the program puts something else at that number. */
static bool vacate(int number) {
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
    DIR *folder = opendir("/proc/self/fd");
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

static FILE *own_stream(void) {
    lock_stream_list();
    FILE *stream = first_stream();
    while (stream && owner_of(stream->_fileno) != PROGRAM)
        stream = stream->_chain;
    unlock_stream_list();
    return stream;
}

void descriptors_close_own(bool discard_output) {
    for (FILE *stream; (stream = own_stream());) {
        if (discard_output)
            __fpurge(stream);
        set_owner(stream->_fileno, UNKNOWN);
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
        if (atomic_exchange(&owners[number], UNKNOWN) == HIDDEN)
            fcntl(number, F_SETFD, 0);
    limit = 0;
}

static int hook_close(int number) {
    if (is_unseen(number))
        return -1;
    if (is_hosts(number) && is_lent())
        return fcntl(set_owner(number, HIDDEN), F_SETFD, FD_CLOEXEC);
    descriptors_forget(number);
    return close(number);
}

/* A forked child is the program's alone, so there the host's descriptors can really go. */
static pid_t hook_fork(void) {
    bool lent = is_lent();
    pid_t child = fork();
    for (int number = 0; lent && child == 0 && number < limit; number++)
        if (owner_of(number) != INHERITED && is_hosts(number))
            close(number);
    return child;
}

/* One that nobody is known to own may be another thread's, so it stays. */
static int hook_close_range(unsigned first, unsigned last, int flags) {
    if (!is_lent() || first > last)
        return close_range(first, last, flags);
    for (unsigned at = first; at <= last && (at <= STDERR_FILENO || at < (unsigned)limit); at++) {
        int number = (int)at;
        if (((unsigned)flags & CLOSE_RANGE_CLOEXEC) && !is_hosts(number))
            fcntl(number, F_SETFD, FD_CLOEXEC);
        else if (number <= STDERR_FILENO || owner_of(number) != UNKNOWN)
            hook_close(number);
    }
    return 0;
}

static void hook_closefrom(int first) {
    if (is_lent())
        hook_close_range(first < 0 ? 0 : (unsigned)first, UINT_MAX, 0);
    else
        closefrom(first);
}

static int hook_closedir(DIR *folder) {
    if (!folder) {
        errno = EINVAL;
        return -1;
    }
    descriptors_forget(dirfd(folder));
    return closedir(folder);
}

/* A source that is not open must not cost the host its descriptor. */
static int hook_dup3(int from, int to, int flags) {
    if (is_unseen(from))
        return -1;
    if (from == to || fcntl(from, F_GETFD) < 0)
        return dup3(from, to, flags);
    return vacate(to) ? opened(dup3(from, to, flags)) : -1;
}

static int hook_dup2(int from, int to) {
    return from == to && !is_unseen(from) ? dup2(from, to) : hook_dup3(from, to, 0);
}

static int hook_dup(int from) {
    return is_unseen(from) ? -1 : opened(dup(from));
}

/* The last argument is passed on whether or not the caller gave one, here and in openat. */
static int hook_fcntl(int number, int command, void *argument) {
    int result = is_unseen(number) ? -1 : fcntl(number, command, argument);
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? opened(result) : result;
}

static int hook_openat(int folder, const char *path, int flags, mode_t mode) {
    return opened(openat(folder, self_translate(path), flags, mode));
}

static int hook_open(const char *path, int flags, mode_t mode) {
    return hook_openat(AT_FDCWD, path, flags, mode);
}

static int hook_creat(const char *path, mode_t mode) {
    return hook_open(path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

static int hook_mkostemp(char *pattern, int flags) {
    return opened(mkostemp(pattern, flags));
}

static int hook_mkstemp(char *pattern) {
    return hook_mkostemp(pattern, 0);
}

static FILE *opened_stream(FILE *stream) {
    if (stream)
        opened(fileno(stream));
    return stream;
}

static FILE *hook_fopen(const char *path, const char *mode) {
    return opened_stream(fopen(self_translate(path), mode));
}

/* Closing the stream will close the descriptor, so an inherited one becomes the program's. */
static FILE *hook_fdopen(int number, const char *mode) {
    FILE *stream = fdopen(number, mode);
    return stream && vacate(number) ? opened_stream(stream) : stream;
}

static FILE *hook_tmpfile(void) {
    return opened_stream(tmpfile());
}

static DIR *hook_opendir(const char *path) {
    DIR *folder = opendir(path);
    if (folder)
        opened(dirfd(folder));
    return folder;
}

static int opened_pair(int result, const int pair[2]) {
    for (size_t i = 0; result == 0 && i < 2; i++)
        opened(pair[i]);
    return result;
}

static int hook_pipe2(int pair[2], int flags) {
    return opened_pair(pipe2(pair, flags), pair);
}

static int hook_pipe(int pair[2]) {
    return hook_pipe2(pair, 0);
}

static int hook_socketpair(int domain, int type, int protocol, int pair[2]) {
    return opened_pair(socketpair(domain, type, protocol, pair), pair);
}

static int hook_socket(int domain, int type, int protocol) {
    return opened(socket(domain, type, protocol));
}

static int hook_eventfd(unsigned count, int flags) {
    return opened(eventfd(count, flags));
}

static int hook_epoll_create1(int flags) {
    return opened(epoll_create1(flags));
}

#define WITH_64(symbol, handler)                                                                   \
    IN_EXECUTABLES(symbol, handler), IN_EXECUTABLES(symbol "64", handler)

const struct hook descriptor_hooks[] = {
    IN_EXECUTABLES("close", hook_close),
    IN_EXECUTABLES("close_range", hook_close_range),
    IN_EXECUTABLES("closefrom", hook_closefrom),
    IN_EXECUTABLES("closedir", hook_closedir),
    IN_EXECUTABLES("fork", hook_fork),
    IN_EXECUTABLES("dup", hook_dup),
    IN_EXECUTABLES("dup2", hook_dup2),
    IN_EXECUTABLES("dup3", hook_dup3),
    WITH_64("fcntl", hook_fcntl),
    WITH_64("open", hook_open),
    WITH_64("openat", hook_openat),
    IN_EXECUTABLES("__open_2", hook_open),
    IN_EXECUTABLES("__open64_2", hook_open),
    IN_EXECUTABLES("__openat_2", hook_openat),
    IN_EXECUTABLES("__openat64_2", hook_openat),
    WITH_64("creat", hook_creat),
    WITH_64("mkstemp", hook_mkstemp),
    WITH_64("mkostemp", hook_mkostemp),
    WITH_64("fopen", hook_fopen),
    WITH_64("tmpfile", hook_tmpfile),
    IN_EXECUTABLES("fdopen", hook_fdopen),
    IN_EXECUTABLES("opendir", hook_opendir),
    IN_EXECUTABLES("pipe", hook_pipe),
    IN_EXECUTABLES("pipe2", hook_pipe2),
    IN_EXECUTABLES("socket", hook_socket),
    IN_EXECUTABLES("socketpair", hook_socketpair),
    IN_EXECUTABLES("eventfd", hook_eventfd),
    IN_EXECUTABLES("epoll_create1", hook_epoll_create1),
    {0},
};
