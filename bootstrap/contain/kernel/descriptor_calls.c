#include "descriptor_calls.h"

#include "base/lock_files.h"
#include "base/macros.h"
#include "contain/heap/allocation.h"
#include "contain/libc/libc_results.h"
#include "context/context.h"
#include "context/frame.h"
#include "descriptors.h"
#include "hooks/common/record_locks.h"
#include "image/hook.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

uintptr_t call_waiting(const struct wrapped_call *call) {
    set_waiting(true);
    uintptr_t result = hook_wrapped(call);
    set_waiting(false);
    return result;
}

static int integer(const struct wrapped_call *call, size_t position) {
    return (int)call->arguments[position];
}

static uintptr_t hook_opener(const struct wrapped_call *call) {
    return (uintptr_t)descriptor_own(call->caller->context, (int)call_waiting(call));
}

/* `detail` is the position, from 0, of the array. */
static uintptr_t hook_pair(const struct wrapped_call *call) {
    const int *pair = (const int *)call->arguments[call->hook->detail];
    int result = (int)hook_wrapped(call);
    for (size_t i = 0; result == 0 && i < 2; i++)
        descriptor_own(call->caller->context, pair[i]);
    return (uintptr_t)result;
}

static uintptr_t hook_openpty(const struct wrapped_call *call) {
    int result = (int)hook_wrapped(call);
    for (size_t i = 0; result == 0 && i < 2; i++)
        descriptor_own(call->caller->context, *(const int *)call->arguments[i]);
    return (uintptr_t)result;
}

static uintptr_t hook_fcntl(const struct wrapped_call *call) {
    bool opens = integer(call, 1) == F_DUPFD || integer(call, 1) == F_DUPFD_CLOEXEC;
    if (is_record_lock_command(integer(call, 1)))
        return (uintptr_t)record_lock(call->caller->context, integer(call, 0), integer(call, 1),
                                      (struct flock *)call->arguments[2]);
    return opens ? hook_opener(call) : call_waiting(call);
}

static uintptr_t hook_signalfd(const struct wrapped_call *call) {
    return integer(call, 0) < 0 ? hook_opener(call) : hook_wrapped(call);
}

static uintptr_t hook_dup2(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    if (integer(call, 0) == integer(call, 1))
        return hook_wrapped(call);
    return descriptor_set_aside(context, integer(call, 1))
               ? (uintptr_t)descriptor_replaced(context, (int)hook_wrapped(call))
               : (uintptr_t)-1;
}

static uintptr_t hook_recvmsg(const struct wrapped_call *call) {
    struct msghdr *message = (struct msghdr *)call->arguments[1];
    ssize_t size = (ssize_t)call_waiting(call);
    for (struct cmsghdr *part = size < 0 ? NULL : CMSG_FIRSTHDR(message); part;
         part = CMSG_NXTHDR(message, part))
        for (size_t i = 0; part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS &&
                           CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len;
             i++)
            descriptor_own(call->caller->context, ((const int *)(void *)CMSG_DATA(part))[i]);
    return (uintptr_t)size;
}

/* In a forked child, and in an executable's run, the descriptors are all the program's to close. */
static bool is_among_hosts(const struct context *context) {
    return frame_of_this_process() && !context->modules.executable;
}

static uintptr_t hook_close(const struct wrapped_call *call) {
    const struct context *context = call->caller->context;
    int number = integer(call, 0);
    if (number >= 0 && number <= STDERR_FILENO && is_among_hosts(context) &&
        !descriptor_is_own(context, number))
        return 0;
    return descriptor_retire(call->caller->context, number) || lock_files_take_over(context, number)
               ? 0
               : call_waiting(call);
}

/* `detail` says that it is closefrom, which has only the first argument. */
static uintptr_t hook_close_range(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    unsigned last = call->hook->detail ? UINT_MAX : (unsigned)call->arguments[1];
    bool only_marks = !call->hook->detail && (call->arguments[2] & CLOSE_RANGE_CLOEXEC);
    if (!is_among_hosts(context) || (unsigned)call->arguments[0] > last)
        return hook_wrapped(call);
    for (int number = integer(call, 0);
         number >= 0 && (number = descriptor_next_own(context, number)) >= 0 &&
         (unsigned)number <= last;
         number++)
        if (only_marks)
            fcntl(number, F_SETFD, FD_CLOEXEC);
        else if (!descriptor_retire(context, number))
            close(number);
    return 0;
}

/* A DIR is plain memory around its descriptor, so it can lie in the heap. */
static uintptr_t hook_opendir(const struct wrapped_call *call) {
    DIR *folder = (DIR *)call_with_heap(call);
    if (folder)
        descriptor_own(call->caller->context, dirfd(folder));
    return (uintptr_t)folder;
}

static uintptr_t hook_closedir(const struct wrapped_call *call) {
    DIR *folder = (DIR *)call->arguments[0];
    if (!folder || !descriptor_retire(call->caller->context, dirfd(folder)))
        return hook_wrapped(call);
    free_any(folder);
    return 0;
}

#define OPENER(symbol) WRAPPING(symbol, hook_opener)
#define OPENERS(symbol) OPENER(symbol), OPENER(symbol "64")

void contained_descriptor_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        OPENERS("open"),
        OPENERS("openat"),
        OPENERS("creat"),
        OPENER("__open_2"),
        OPENER("__open64_2"),
        OPENER("__openat_2"),
        OPENER("__openat64_2"),
        OPENERS("mkstemp"),
        OPENERS("mkostemp"),
        OPENERS("mkstemps"),
        OPENERS("mkostemps"),
        OPENER("open_by_handle_at"),
        OPENER("dup"),
        OPENER("socket"),
        OPENER("accept"),
        OPENER("accept4"),
        OPENER("eventfd"),
        OPENER("epoll_create"),
        OPENER("epoll_create1"),
        OPENER("timerfd_create"),
        OPENER("inotify_init"),
        OPENER("inotify_init1"),
        OPENER("fanotify_init"),
        OPENER("memfd_create"),
        OPENER("shm_open"),
        OPENER("mq_open"),
        OPENER("posix_openpt"),
        OPENER("getpt"),
        OPENER("pidfd_open"),
        OPENER("pidfd_getfd"),
        WRAPPING("pipe", hook_pair, .detail = 0),
        WRAPPING("pipe2", hook_pair, .detail = 0),
        WRAPPING("socketpair", hook_pair, .detail = 3),
        WRAPPING("openpty", hook_openpty),
        WRAPPING("fcntl", hook_fcntl),
        WRAPPING("fcntl64", hook_fcntl),
        WRAPPING("signalfd", hook_signalfd),
        WRAPPING("dup2", hook_dup2),
        WRAPPING("dup3", hook_dup2),
        WRAPPING("recvmsg", hook_recvmsg),
        WRAPPING("close", hook_close),
        WRAPPING("close_range", hook_close_range),
        WRAPPING("closefrom", hook_close_range, .detail = 1),
        WRAPPING("opendir", hook_opendir),
        WRAPPING("fdopendir", call_with_heap),
        WRAPPING("closedir", hook_closedir),
    };
    hooks_add(table, rows, COUNT(rows));
}
