/* The supervisor forks a worker, passes signals on to it, and stops all its descendants before it
 * forks the next. The worker leaves what the supervisor must know in shared memory, which outlasts
 * a crash. */
#include "supervisor.h"

#include "changes.h"
#include "descendants.h"
#include "macros.h"
#include "report.h"
#include "stale.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define RESTART_SIGNAL SIGRTMIN

enum {
    ROOM_FOR_PATHS = 16 << 20,
    POLL_MS = 10
};

/* The memory that the supervisor and the worker share. */
static struct board {
    atomic_bool is_stopping;
    atomic_bool ends_command;
    atomic_int timeout_ms;
    struct timespec version_began;
    char name[256];
    atomic_size_t used;
    char paths[ROOM_FOR_PATHS]; /* that the worker follows, each with its NUL */
} * board;

static sigset_t handled;
static sigset_t first_mask;
static pid_t supervisor;
static pid_t worker; /* 0 once it has ended */
static int worker_status;

void worker_follow(const char *path) {
    size_t size = strlen(path) + 1;
    size_t at = changes_follow(path) ? atomic_fetch_add(&board->used, size) : ROOM_FOR_PATHS;
    if (at + size < ROOM_FOR_PATHS)
        memcpy(board->paths + at, path, size);
}

void worker_begin_version(const char *name, int timeout_ms) {
    clock_gettime(CLOCK_REALTIME_COARSE, &board->version_began);
    snprintf(board->name, sizeof board->name, "%s", name);
    board->timeout_ms = timeout_ms;
}

/* A worker whose supervisor has died has been adopted by a stranger, such as init. */
static void end_if_orphaned(void) {
    if (getppid() != supervisor)
        _exit(EXIT_BERTH);
}

void worker_restart(void) {
    if (ftrylockfile(stdout) == 0) {
        fflush(stdout);
        funlockfile(stdout);
    }
    board->is_stopping = true;
    end_if_orphaned();
    kill(supervisor, RESTART_SIGNAL);
    for (;;)
        pause();
}

bool worker_is_being_stopped(void) {
    return board->is_stopping;
}

void worker_end_command(void) {
    board->ends_command = !board->is_stopping;
}

/* False once no process is left below this one. */
static bool reap(void) {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
        if (ended == worker) {
            worker = 0;
            worker_status = status;
        }
    return ended == 0;
}

static void signal_all(int number) {
    if (!descendants_signal(number) && worker)
        kill(worker, number);
}

static void stop_all(void) {
    board->is_stopping = true;
    signal_all(SIGTERM);
    for (int waited = 0; reap(); waited += POLL_MS) {
        if (waited >= board->timeout_ms && waited < board->timeout_ms + POLL_MS)
            say("%s has not ended within unload_timeout; killing it", board->name);
        if (waited >= board->timeout_ms)
            signal_all(SIGKILL);
        usleep(POLL_MS * 1000);
    }
}

static _Noreturn void end_by_signal(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    exit(128 + number);
}

/* Stops all descendants, and then ends with the worker's status or signal. */
static _Noreturn void end_as_worker(void) {
    stop_all();
    if (WIFSIGNALED(worker_status) && WTERMSIG(worker_status) != SIGKILL)
        end_by_signal(WTERMSIG(worker_status));
    exit(WIFSIGNALED(worker_status) ? 128 + SIGKILL : WEXITSTATUS(worker_status));
}

/* True if the worker has asked for a restart. Meanwhile it passes signals on, except those from the
 * terminal (SI_KERNEL), which reach the worker by themselves. */
static bool wait_for_worker(void) {
    for (siginfo_t info; reap(), worker;) {
        int number = sigwaitinfo(&handled, &info);
        if (number == RESTART_SIGNAL && board->is_stopping)
            return true;
        if (number == SIGTERM)
            end_as_worker();
        if (number > 0 && number != SIGCHLD && number != RESTART_SIGNAL &&
            info.si_code != SI_KERNEL)
            kill(worker, number);
    }
    int number = WIFSIGNALED(worker_status) ? WTERMSIG(worker_status) : 0;
    if (board->ends_command || number == SIGINT || number == SIGTERM || number == SIGHUP ||
        number == SIGQUIT || number == SIGPIPE)
        end_as_worker();
    return board->is_stopping;
}

/* Waits for a change to a file that the worker followed. A change since the start of its last
 * version counts too, since the worker may have died before it could act on it. */
static void wait_for_change(void) {
    const char *changed = NULL;
    size_t used = board->used < ROOM_FOR_PATHS ? board->used : ROOM_FOR_PATHS - 1;
    if (!changes_open())
        exit(EXIT_BERTH);
    for (const char *path = board->paths; path < board->paths + used; path += strlen(path) + 1)
        if (*path && changes_follow(path) && has_changed(path, board->version_began))
            changed = basename(path);
    sigprocmask(SIG_SETMASK, &first_mask, NULL);
    say("%s has changed", changed ? changed : changes_wait());
    sigprocmask(SIG_BLOCK, &handled, NULL);
    changes_close();
}

static void report_end(void) {
    if (WIFSIGNALED(worker_status) && !sigabbrev_np(WTERMSIG(worker_status)))
        say("%s has crashed with signal %d; waiting for a change", board->name,
            WTERMSIG(worker_status));
    else if (WIFSIGNALED(worker_status))
        say("%s has crashed with SIG%s (%s); waiting for a change", board->name,
            sigabbrev_np(WTERMSIG(worker_status)), strsignal(WTERMSIG(worker_status)));
    else
        say("%s ended with status %d; waiting for a change", board->name,
            WEXITSTATUS(worker_status));
}

static void prepare(void) {
    const int numbers[] = {SIGCHLD, SIGTERM, SIGINT,  SIGHUP,
                           SIGQUIT, SIGUSR1, SIGUSR2, RESTART_SIGNAL};
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    board = must(board == MAP_FAILED ? NULL : board);
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&handled, numbers[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &handled, &first_mask);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    supervisor = getpid();
}

void supervise(void) {
    prepare();
    while ((worker = fork()) > 0) {
        bool restarts = wait_for_worker();
        if (restarts)
            say("restarting the process");
        stop_all();
        if (!restarts) {
            report_end();
            wait_for_change();
        }
        board->used = 0;
        board->is_stopping = false;
    }
    if (worker < 0) {
        say("cannot start a process: %m");
        exit(EXIT_BERTH);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    end_if_orphaned(); /* the supervisor may have died before the prctl */
    sigprocmask(SIG_SETMASK, &first_mask, NULL);
}
