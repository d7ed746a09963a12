/* In a run or a guarded call, the new program starts as a child, and the run or call ends with the
 * child's status. exec is real only if the host has handed the process over, or if there is no
 * frame to return to, as in a forked child. */
#include "exec.h"

#include "base/macros.h"
#include "base/process.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "context/resource.h"
#include "hooks/common/self_path.h"
#include "image/copies.h"
#include "image/hook.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

struct exec {
    bool search; /* in PATH */
    int folder;
    const char *path;
    char *const *argv;
    char *const *environment;
    int flags;
};

static int really_exec(const struct exec *call) {
    if (call->search)
        return execvpe(call->path, call->argv, call->environment);
    if (call->folder == AT_FDCWD && !call->flags)
        return execve(call->path, call->argv, call->environment);
    return execveat(call->folder, call->path, call->argv, call->environment, call->flags);
}

/* What exec carries over and a child does not get by itself. */
struct inheritance {
    sigset_t mask;
    bool ignores_children;
    struct itimerval alarm;
    pid_t parent;
};

/* Runs in the vforked child, with all signals blocked. It shares its parent's memory, so no handler
 * may run in it: they are all reset before the mask is restored. */
static void become_successor(const struct inheritance *inheritance) {
    struct sigaction action;
    if (inheritance->ignores_children)
        signal(SIGCHLD, SIG_IGN);
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            signal(number, SIG_DFL);
    setitimer(ITIMER_REAL, &inheritance->alarm, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM); /* it replaces its parent, so it must end with it */
    /* The parent may have died before the prctl, and then no signal would come. */
    if (getppid() != inheritance->parent)
        _exit(128 + SIGTERM);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
}

/* Gives the child, or -1 with exec's errno. It uses vfork, since posix_spawn cannot do every kind
 * of exec, and a forked child could not hand its errno back through memory. */
static pid_t start_child(const struct exec *call, const struct inheritance *inheritance) {
    volatile int error = 0;
    /* NOLINTBEGIN(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (child == 0) {
        become_successor(inheritance);
        really_exec(call);
        error = errno;
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork) */
    if (child < 0 || !error)
        return child;
    process_wait(child);
    errno = error;
    return -1;
}

/* After an exec the old program is gone, so its timers and signal handlers must not run. */
static void retire(const struct frame *frame) {
    if (frame->is_run)
        resources_quiet(frame->context);
}

/* While SIGCHLD is ignored, the kernel discards a child's status. True if it was ignored. */
static bool stop_ignoring_children(void) {
    struct sigaction action;
    return sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_IGN &&
           signal(SIGCHLD, SIG_DFL) != SIG_ERR;
}

/* SIGCHLD stays blocked during the wait, since a handler for it could take the child's status. */
static int wait_for(pid_t child, sigset_t mask) {
    enum {
        STATUS_LOST = 125
    };
    sigaddset(&mask, SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    set_waiting(true);
    int code = process_wait(child);
    set_waiting(false);
    return code < 0 ? STATUS_LOST : code;
}

/* The child's status, or -1 with exec's errno. */
static int exec_in_child(const struct exec *call, const struct frame *frame) {
    struct inheritance inheritance = {.parent = getpid()};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &inheritance.mask);
    getitimer(ITIMER_REAL, &inheritance.alarm);
    bool ignored = inheritance.ignores_children = stop_ignoring_children();
    pid_t child = start_child(call, &inheritance);
    if (child > 0 && !ignored) {
        retire(frame);
        /* That has put the host's actions back, and the host may ignore SIGCHLD. */
        ignored = stop_ignoring_children();
    }
    int code = child < 0 ? -1 : wait_for(child, inheritance.mask);
    if (ignored)
        signal(SIGCHLD, SIG_IGN);
    pthread_sigmask(SIG_SETMASK, &inheritance.mask, NULL);
    return code;
}

static int exec(struct exec call) {
    const struct frame *frame = frame_for_exit();
    call.path = self_translate(call.path);
    if (!frame || run_is_final())
        return really_exec(&call);
    int code = exec_in_child(&call, frame);
    if (code < 0)
        return -1;
    context_exit(NULL, (struct ending){.code = code, .abrupt = true});
}

static int hook_execveat(int folder, const char *path, char *const argv[],
                         char *const environment[], int flags) {
    return exec((struct exec){false, folder, path, argv, environment, flags});
}

static int hook_execve(const char *path, char *const argv[], char *const environment[]) {
    return hook_execveat(AT_FDCWD, path, argv, environment, 0);
}

static int hook_fexecve(int file, char *const argv[], char *const environment[]) {
    if (file < 0 || !argv || !environment) {
        errno = EINVAL;
        return -1;
    }
    return hook_execveat(file, "", argv, environment, AT_EMPTY_PATH);
}

static int hook_execv(const char *path, char *const argv[]) {
    return hook_execve(path, argv, libc_environment());
}

static int hook_execvpe(const char *name, char *const argv[], char *const environment[]) {
    return exec((struct exec){true, AT_FDCWD, name, argv, environment, 0});
}

static int hook_execvp(const char *name, char *const argv[]) {
    return hook_execvpe(name, argv, libc_environment());
}

/* The count includes the NULL that ends the arguments. */
static size_t count_arguments(const char *first, va_list rest) {
    size_t count = 1;
    va_list copy;
    va_copy(copy, rest);
    for (const char *word = first; word; word = va_arg(copy, char *))
        count++;
    va_end(copy);
    return count;
}

/* The words stay on the stack, since a vforked child may not allocate. */
static int exec_list(struct exec call, char *first, va_list rest, bool has_environment) {
    size_t count = count_arguments(first, rest);
    char **argv = alloca(count * sizeof *argv);
    for (size_t i = 0; i < count; i++)
        argv[i] = i ? va_arg(rest, char *) : first;
    call.folder = AT_FDCWD;
    call.argv = argv;
    call.environment = has_environment ? va_arg(rest, char **) : libc_environment();
    return exec(call);
}

#define LIST_HOOK(name, searches, has_environment)                                                 \
    static int name(const char *path, char *first, ...) {                                          \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list((struct exec){.search = (searches), .path = path}, first, rest,     \
                               has_environment);                                                   \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LIST_HOOK(hook_execl, false, false)
LIST_HOOK(hook_execle, false, true)
LIST_HOOK(hook_execlp, true, false)
void exec_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PLAIN("execve", hook_execve),   PLAIN("execveat", hook_execveat),
        PLAIN("fexecve", hook_fexecve), PLAIN("execv", hook_execv),
        PLAIN("execvp", hook_execvp),   PLAIN("execvpe", hook_execvpe),
        PLAIN("execl", hook_execl),     PLAIN("execle", hook_execle),
        PLAIN("execlp", hook_execlp),
    };
    hooks_add(table, rows, COUNT(rows));
}
