/* Takes STOP_SIGNAL out of each set that a context's own thread blocks or waits for. A hook that
 * waits also marks the frame as waiting, so that the thread can be stopped there. */
#include "mask_hooks.h"

#include "base/macros.h"
#include "context/context.h"
#include "context/frame.h"
#include "image/hook.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

/* The set to give the kernel: a copy without STOP_SIGNAL on a thread that a context has started,
 * and `mask` itself on any other. */
static const sigset_t *keep_open(const sigset_t *mask, sigset_t *copy) {
    if (!mask || !thread_home())
        return mask;
    *copy = *mask;
    sigdelset(copy, STOP_SIGNAL);
    return copy;
}

static int hook_pthread_sigmask(int how, const sigset_t *mask, sigset_t *old) {
    sigset_t copy;
    sigset_t before;
    int result = pthread_sigmask(how, how == SIG_UNBLOCK ? mask : keep_open(mask, &copy), &before);
    if (result == 0 && mask)
        frame_note_mask(&before);
    if (result == 0 && old)
        memcpy(old, &before, NSIG / CHAR_BIT);
    return result;
}

static int hook_sigprocmask(int how, const sigset_t *mask, sigset_t *old) {
    int error = hook_pthread_sigmask(how, mask, old);
    errno = error ? error : errno;
    return error ? -1 : 0;
}

static int waited(int result) {
    set_waiting(false);
    return result;
}

#define WAITING(call) (set_waiting(true), waited(call))

static int hook_sigsuspend(const sigset_t *mask) {
    return WAITING(sigsuspend(keep_open(mask, &(sigset_t){0})));
}

static int hook_sigwait(const sigset_t *wanted, int *number) {
    return WAITING(sigwait(keep_open(wanted, &(sigset_t){0}), number));
}

static int hook_sigtimedwait(const sigset_t *wanted, siginfo_t *info,
                             const struct timespec *timeout) {
    return WAITING(sigtimedwait(keep_open(wanted, &(sigset_t){0}), info, timeout));
}

static int hook_sigwaitinfo(const sigset_t *wanted, siginfo_t *info) {
    return hook_sigtimedwait(wanted, info, NULL);
}

static int hook_ppoll(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                      const sigset_t *mask) {
    return WAITING(ppoll(files, count, timeout, keep_open(mask, &(sigset_t){0})));
}

static int hook_pselect(int count, fd_set *reading, fd_set *writing, fd_set *failing,
                        const struct timespec *timeout, const sigset_t *mask) {
    return WAITING(
        pselect(count, reading, writing, failing, timeout, keep_open(mask, &(sigset_t){0})));
}

static int hook_epoll_pwait(int file, struct epoll_event *events, int count, int timeout,
                            const sigset_t *mask) {
    return WAITING(epoll_pwait(file, events, count, timeout, keep_open(mask, &(sigset_t){0})));
}

void signal_mask_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PLAIN("pthread_sigmask", hook_pthread_sigmask),
        PLAIN("sigprocmask", hook_sigprocmask),
        PLAIN("sigsuspend", hook_sigsuspend),
        PLAIN("sigwait", hook_sigwait),
        PLAIN("sigwaitinfo", hook_sigwaitinfo),
        PLAIN("sigtimedwait", hook_sigtimedwait),
        PLAIN("ppoll", hook_ppoll),
        PLAIN("pselect", hook_pselect),
        PLAIN("epoll_pwait", hook_epoll_pwait),
    };
    hooks_add(table, rows, COUNT(rows));
}
