/* Each thread is signalled, and says where its stack is. The stack is scanned word by word, which
 * is safe but also finds frames that have long returned. So a thread with a hit is asked again, to
 * unwind itself; the scan's answer stands only for what cannot be unwound. A thread that cannot
 * take the signal is found through /proc, and only scanned. */
#include "stacks.h"

#include "base/clock.h"
#include "base/proc_file.h"
#include "glibc/link_maps.h"
#include "machine.h"
#include "registers.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#define SEARCH_SIGNAL (SIGRTMAX - 3)
#define PATIENCE_NS 1000000000U

enum {
    NOBODY = 0,
    TAKEN = -1,
    ANSWERED = -2
};

struct unwinding {
    const struct stack_search *search;
    bool wanted;  /* otherwise the thread only says where it is */
    bool refused; /* it is in the unwinder, whose frames are being rewritten */
    uintptr_t found;
    uintptr_t last_address; /* 0 at the true end of a stack */
    uintptr_t last_stack;
    uintptr_t link; /* the interrupted code's link register, if the processor has one */
};

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static struct unwinding question;
static struct library_range unwinder; /* libgcc_s */
static atomic_int addressee;          /* a thread id, or one of the states above */

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *argument) {
    struct unwinding *unwinding = argument;
    unwinding->last_address = _Unwind_GetIP(frame);
    unwinding->last_stack = _Unwind_GetCFA(frame);
    unwinding->refused =
        unwinding == &question && library_contains(unwinder, unwinding->last_address);
    if (unwinding->refused)
        return _URC_NORMAL_STOP;
    if (!unwinding->search->is_inside(unwinding->search->subject, unwinding->last_address))
        return _URC_NO_REASON;
    unwinding->found = unwinding->last_address;
    return _URC_NORMAL_STOP;
}

/* The handler of SEARCH_SIGNAL. A thread that is on a signal stack always unwinds, since a scan
 * would miss its other stack. */
static void answer(int number, siginfo_t *info, void *machine) {
    int saved = errno;
    int self = gettid();
    stack_t stack;
    (void)number;
    (void)info;
    if (atomic_compare_exchange_strong(&addressee, &self, TAKEN)) {
        question.wanted |= sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
        question.last_address = interrupted_code(machine);
        question.last_stack = interrupted_stack(machine);
        question.link = return_address_in(interrupted_link(machine));
        if (question.wanted)
            _Unwind_Backtrace(visit_frame, &question);
        addressee = ANSWERED;
    }
    errno = saved;
}

static uintptr_t end_of_mapping(uintptr_t address) {
    FILE *maps = fopen("/proc/thread-self/maps", "re");
    char *line = NULL;
    size_t capacity = 0;
    uintptr_t end = 0;
    while (maps && end <= address && getline(&line, &capacity, maps) > 0)
        end = strtoull(line + strcspn(line, "-") + 1, NULL, 16);
    free(line);
    if (maps)
        fclose(maps);
    return end;
}

/* Gives the first address on the stack that is inside, or 0. The scan ends at the thread's control
 * block, since the stack's mapping may have merged with the next. It reads through the kernel,
 * since the thread may end and its stack go meanwhile. */
static uintptr_t scan(const struct stack_search *search, uintptr_t from) {
    uintptr_t words[512];
    for (uintptr_t at = from & ~(uintptr_t)7, end = end_of_mapping(from); at < end;) {
        size_t size = sizeof words - at % sizeof words; /* the rest of the page */
        ssize_t got = process_vm_readv(getpid(), &(struct iovec){words, size}, 1,
                                       &(struct iovec){(void *)at, size}, 1, 0);
        size_t count = got > 0 ? (size_t)got / sizeof *words : 0;
        for (size_t i = 0; i < count; i++) {
            if (is_control_block(at + i * sizeof *words, words + i, count - i))
                return 0;
            if (search->is_inside(search->subject, return_address_in(words[i])))
                return return_address_in(words[i]);
        }
        at = count ? at + size : end;
    }
    return 0;
}

/* If unwinding has stopped short of the stack's end, the rest is scanned. */
static uintptr_t conclude(const struct unwinding *unwinding) {
    if (unwinding->found || !unwinding->last_address)
        return unwinding->found;
    return scan(unwinding->search, unwinding->last_stack);
}

static bool read_task_file(pid_t thread, const char *name, char *text, size_t size) {
    return proc_file_read(text, size, "/proc/self/task/%d/%s", thread, name);
}

enum reach {
    GONE,
    LISTENING,
    DEAF
};

/* sigwait unblocks the signals that it waits for, so the thread's mask misleads. It would hand the
 * search's signal to the host as one of its own. */
static bool is_in_sigwait(pid_t thread) {
    char call[16];
    return read_task_file(thread, "syscall", call, sizeof call) &&
           strtol(call, NULL, 10) == SYS_rt_sigtimedwait;
}

static enum reach reach_of(pid_t thread) {
    char status[4096];
    if (!read_task_file(thread, "status", status, sizeof status))
        return tgkill(getpid(), thread, 0) == 0 ? DEAF : GONE;
    if (strstr(status, "State:\tZ") || strstr(status, "State:\tX"))
        return GONE;
    const char *mask = strstr(status, "SigBlk:");
    bool blocked = !mask || strtoull(mask + 7, NULL, 16) >> (SEARCH_SIGNAL - 1) & 1;
    return blocked || is_in_sigwait(thread) ? DEAF : LISTENING;
}

/* Examines a thread without a signal. While it waits in the kernel, its `syscall` file in /proc
 * ends with its stack and instruction pointers. False if it is running. */
static bool examine_from_outside(const struct stack_search *search, pid_t thread,
                                 uintptr_t *found) {
    char state[256];
    char *last =
        read_task_file(thread, "syscall", state, sizeof state) ? strrchr(state, ' ') : NULL;
    char *before = last ? memrchr(state, ' ', (size_t)(last - state)) : NULL;
    if (!before)
        return false;
    uintptr_t address = strtoull(last, NULL, 16);
    *found = search->is_inside(search->subject, address) ? address
                                                         : scan(search, strtoull(before, NULL, 16));
    return true;
}

/* Signals the thread and waits for its answer in `question`. After a timeout the question is
 * withdrawn, unless the handler has already taken it. */
static bool ask_once(const struct stack_search *search, pid_t thread, bool unwind) {
    question = (struct unwinding){.search = search, .wanted = unwind};
    addressee = thread;
    tgkill(getpid(), thread, SEARCH_SIGNAL);
    for (uint64_t start = monotonic_ns(); addressee != ANSWERED; sched_yield()) {
        int expected = thread;
        if (monotonic_ns() - start > PATIENCE_NS / 100 &&
            atomic_compare_exchange_strong(&addressee, &expected, NOBODY))
            return false;
    }
    return !question.refused;
}

static bool ask(const struct stack_search *search, pid_t thread, uintptr_t *found) {
    if (!ask_once(search, thread, false))
        return false;
    bool is_suspect =
        !question.wanted &&
        (search->is_inside(search->subject, question.last_address) ||
         search->is_inside(search->subject, question.link) || scan(search, question.last_stack));
    if (is_suspect && !ask_once(search, thread, true))
        return false;
    *found = question.wanted ? conclude(&question) : 0;
    return true;
}

/* False if the thread stays out of reach. */
static bool examine(const struct stack_search *search, pid_t thread, uintptr_t *found) {
    for (uint64_t start = monotonic_ns(); monotonic_ns() - start < PATIENCE_NS; sched_yield()) {
        enum reach reach = reach_of(thread);
        if (reach == GONE || (reach == LISTENING && ask(search, thread, found)) ||
            examine_from_outside(search, thread, found))
            return true;
    }
    return false;
}

bool stacks_search_own(struct stack_search *search) {
    struct unwinding unwinding = {.search = search};
    _Unwind_Backtrace(visit_frame, &unwinding);
    search->address = unwinding.found;
    search->thread = search->address ? gettid() : 0;
    return search->address != 0;
}

static bool search_others(struct stack_search *search) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return true;
    for (const struct dirent *task; !search->thread && (task = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);
        if (thread && thread != gettid() &&
            (!examine(search, thread, &search->address) || search->address))
            search->thread = thread;
    }
    closedir(tasks);
    return search->thread != 0;
}

bool stacks_search_all(struct stack_search *search) {
    if (stacks_search_own(search))
        return true;
    struct library_range libgcc = library_range_named("libgcc_s.so");
    pthread_mutex_lock(&one_at_a_time);
    unwinder = libgcc;
    sigaction(SEARCH_SIGNAL,
              &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_RESTART | SA_SIGINFO},
              NULL);
    bool found = search_others(search);
    pthread_mutex_unlock(&one_at_a_time);
    return found;
}

void stacks_reset_after_fork(void) {
    pthread_mutex_init(&one_at_a_time, NULL);
    addressee = NOBODY;
}
