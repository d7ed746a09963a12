/* Follows clone, wait4, waitid, exit_group and the execs. children.c keeps the list of children.
 * Here a new child hands the context's folder, descriptors, limits and signals to the kernel. */
#include "child_calls.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "base/process.h"
#include "call.h"
#include "children.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "context/members.h"
#include "descriptors.h"
#include "folder.h"
#include "gates.h"
#include "kept_descriptors.h"
#include "ledger.h"
#include "own_paths.h"
#include "settings.h"
#include "signals/delivery.h"
#include "signals/mailbox.h"
#include "signals/state.h"
#include "signals/timers.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WANTS_ANSWER = CLONE_PARENT_SETTID | CLONE_PIDFD /* both use the third argument */
};

/* A child that shares its parent's memory, or has a stack of its own, cannot return through berth's
 * frames. So its clone runs at the site, and berth does not see the result. Until parent and child
 * have each made another call, this record, which they share or copy, is all that tells them
 * apart. */
static THREAD_LOCAL struct {
    struct context *context; /* NULL unless a start is under way */
    struct member *member;
    bool shares_memory;
    pid_t parent;
    pid_t child;
    uintptr_t flags;
    int *answer_at; /* where the kernel stores a pidfd or the child's id, if the flags ask */
    int descriptor;
} starting;

/* Gives the kernel the context's signal actions and signal stack, but leaves the real-time signals
 * that glibc keeps for itself. `has_handlers` is false for a child that shares its parent's memory,
 * which must run none of the handlers. */
static void apply_signals(const struct context *context, const struct member *member,
                          bool has_handlers) {
    for (int number = 1; number < NSIG; number++) {
        struct action action = *signal_action(context, number);
        if (!has_handlers && action_is_handler(&action))
            action = (struct action){0};
        if (number < __SIGRTMIN || number >= SIGRTMIN)
            SYSTEM_CALL(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask);
    }
    SYSTEM_CALL(SYS_sigaltstack,
                has_handlers ? &member->signal_stack : &(stack_t){.ss_flags = SS_DISABLE});
}

/* In a new child: makes all that berth has recorded for the context the real state of the
 * process. */
static void apply_all(const struct context *context, const struct member *member,
                      bool has_handlers) {
    real_mask_set(SIG_BLOCK, UINT64_MAX);
    mailbox_note_birth(context);
    folder_apply(context);
    descriptors_apply_view(context);
    settings_apply(context);
    apply_signals(context, member, has_handlers);
    if (member->name[0])
        SYSTEM_CALL(SYS_prctl, PR_SET_NAME, member->name);
    real_mask_set(SIG_SETMASK, member->mask);
}

void child_take_process(struct context *context, const struct member *member) {
    context->life.has_process = true;
    gates_set(context, GATES_OF_PROCESS);
    apply_all(context, member, true);
}

/* In the parent of a child with memory of its own: finds the child by the pidfd or the id that the
 * kernel has stored. The clone may have failed, or the caller may have used that place again, so it
 * counts only if it names a new child. */
static void read_answer(const struct context *context) {
    bool is_pidfd = starting.flags & CLONE_PIDFD;
    int answer = -1;
    siginfo_t info;
    guest_read(&answer, (uintptr_t)starting.answer_at, sizeof answer);
    pid_t child = is_pidfd ? (pid_t)pidfd_process(answer) : answer;
    if (children_include(context, child) ||
        SYSTEM_CALL(SYS_waitid, P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return;
    starting.child = child;
    starting.descriptor = is_pidfd ? answer : 0;
}

/* In the parent, after a clone at the site. A child that shares memory has recorded itself, unless
 * it has made no call that berth follows. */
static void finish_start(void) {
    struct context *context = starting.context;
    starting.context = NULL;
    if (!starting.shares_memory && (starting.flags & WANTS_ANSWER))
        read_answer(context);
    if (!starting.shares_memory || !starting.child)
        children_end_start(context, starting.child);
    if (starting.descriptor > 0)
        record_own(context, starting.descriptor, true, false);
}

bool call_is_childs(struct context *context) {
    if (USUALLY(!starting.context))
        return context->life.has_process;
    if (getpid() == starting.parent) {
        finish_start();
        return context->life.has_process;
    }
    if (!starting.shares_memory) {
        child_take_process(starting.context, starting.member);
        starting.context = NULL;
    } else if (!starting.child) {
        starting.descriptor = starting.flags & CLONE_PIDFD ? *starting.answer_at : 0;
        children_end_start(starting.context, starting.child = getpid());
        apply_all(starting.context, starting.member, false);
    }
    return true;
}

void child_calls_settle(void) {
    if (RARELY(starting.context) && getpid() == starting.parent)
        finish_start();
}

/* A child with memory of its own cannot record itself, so the kernel is asked to store its id for
 * the parent. If the caller uses that argument itself, read_answer finds the child. */
static long start_at_site(struct call *call) {
    uintptr_t flags = call->a[0];
    starting =
        (__typeof__(starting)){call->context, call->member,   flags & CLONE_VM,
                               getpid(),      .flags = flags, .answer_at = (int *)call->a[2]};
    if (starting.shares_memory || (flags & WANTS_ANSWER))
        return AT_SITE;
    call->changes_registers = true;
    call->a[0] |= CLONE_PARENT_SETTID;
    call->a[2] = (uintptr_t)&starting.child;
    return AT_SITE;
}

static long start_child(struct call *call) {
    struct context *context = call->context;
    uintptr_t flags = call->a[0];
    bool shares_memory = flags & CLONE_VM;
    if ((flags & (CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES | CLONE_FS | CLONE_PARENT)) ||
        (shares_memory && !(flags & CLONE_VFORK)))
        return -EPERM;
    /* Any other signal at the child's end would reach the host. */
    if ((flags & CSIGNAL) && (flags & CSIGNAL) != SIGCHLD)
        return -EPERM;
    if (!children_begin_start(context))
        return -EAGAIN;
    if (!shares_memory)
        count_fork();
    if (shares_memory || call->a[1])
        return start_at_site(call);
    long child = call_now(call);
    if (child == 0)
        child_take_process(context, call->member);
    else
        children_end_start(context, (pid_t)child);
    if (child > 0 && (flags & CLONE_PIDFD))
        record_own(context, *(int *)call->a[2], true, false);
    return child;
}

/* Turns what waitid reports into wait4's status word. */
static int status_of(const siginfo_t *info) {
    switch (info->si_code) {
    case CLD_EXITED:
        return W_EXITCODE(info->si_status, 0);
    case CLD_KILLED:
        return info->si_status;
    case CLD_DUMPED:
        return info->si_status | WCOREFLAG;
    case CLD_CONTINUED:
        return __W_CONTINUED;
    }
    return W_STOPCODE(info->si_status);
}

static long wait_for_status(struct call *call) {
    pid_t id = (pid_t)call->a[0];
    int options = (int)call->a[2];
    siginfo_t info;
    if (options & (WEXITED | WNOWAIT))
        return -EINVAL;
    idtype_t kind = id > 0 ? P_PID : P_PGID;
    long result =
        children_wait(call, id == -1 ? P_ALL : kind, abs(id), options | WEXITED, &info, call->a[3]);
    if (result || !info.si_pid)
        return result;
    return guest_give(call->a[1], &(int){status_of(&info)}, sizeof(int), info.si_pid);
}

/* waitid. A wait on a pidfd goes straight to the kernel, since it names one process, which is taken
 * to be the context's own child. */
static long wait_for_information(struct call *call) {
    idtype_t kind = (idtype_t)call->a[0];
    siginfo_t info;
    if (kind > P_PGID) {
        call->a[1] = (uintptr_t)descriptor_real(call->context, (int)call->a[1]);
        long result = call_waiting(call);
        children_announce(call->context);
        return result;
    }
    if (!(call->a[3] & (WEXITED | WSTOPPED | WCONTINUED)) ||
        (kind == P_PID && (pid_t)call->a[1] <= 0))
        return -EINVAL;
    long result = children_wait(call, kind, (pid_t)call->a[1], (int)call->a[3], &info, call->a[4]);
    return result ? result : guest_give(call->a[2], &info, sizeof info, 0);
}

/* The **successor** is the child that runs the new program when the context calls exec. It shares
 * this record with its parent until then, and leaves `error` if the exec fails. */
struct succession {
    const struct call *call;
    struct itimerval alarm;
    pid_t parent;
    long error;
};

/* Runs in the successor. That stands for this process, so it is told to end when its parent
 * does. */
static void become_successor(void *argument) {
    struct succession *succession = argument;
    struct call exec = *succession->call;
    /* After apply_all, the folder and the numbers are as the context sees them. */
    if (exec.number == SYS_execveat && (int)exec.a[0] == folder_number(exec.context))
        exec.a[0] = (uintptr_t)AT_FDCWD;
    else if (exec.number == SYS_execveat)
        exec.a[0] = (uintptr_t)descriptor_number(exec.context, (int)exec.a[0]);
    apply_all(exec.context, exec.member, false);
    SYSTEM_CALL(SYS_setitimer, ITIMER_REAL, &succession->alarm);
    SYSTEM_CALL(SYS_prctl, PR_SET_PDEATHSIG, SIGTERM);
    succession->error = getppid() == succession->parent ? call_now(&exec) : -ESRCH;
}

static _Noreturn void exit_context(int code) {
    signals_release();
    context_exit(NULL, (struct ending){code & 0xff, .abrupt = true});
}

/* exec would replace the host. So the new program runs as a child, and the context exits with that
 * child's status. If the exec ends a run, the context's own descriptors are closed at once, since
 * they would keep its pipes open. */
static long replace_program(struct call *call) {
    enum {
        STATUS_LOST = 125
    };
    struct context *context = call->context;
    struct itimerspec alarm = timer_setting(context, ITIMER_REAL);
    struct succession succession = {call, .parent = getpid()};
    siginfo_t info = {0};
    TIMESPEC_TO_TIMEVAL(&succession.alarm.it_value, &alarm.it_value);
    TIMESPEC_TO_TIMEVAL(&succession.alarm.it_interval, &alarm.it_interval);
    if (!children_begin_start(context))
        return -EAGAIN;
    uint64_t mask = real_mask_set(SIG_BLOCK, UINT64_MAX);
    long child =
        call_on_brief_thread(become_successor, &succession, CLONE_VM | CLONE_VFORK | SIGCHLD);
    if (child > 0 && !succession.error)
        signals_of(context)->successor = (pid_t)child;
    children_end_start(context, succession.error ? -1 : (pid_t)child);
    real_mask_set(SIG_SETMASK, mask);
    if (child > 0 && succession.error)
        SYSTEM_CALL(SYS_waitid, P_PID, child, &info, WEXITED);
    if (child < 0 || succession.error)
        return child < 0 ? child : succession.error;
    if (frame_of_run() && frame_of_run()->context == context && !context->life.threads_running) {
        timers_stop(context);
        descriptors_close_all(context);
    }
    long result = -EINTR;
    while (result == -EINTR && !context->life.stop)
        result = CALL_WAITING(call, SYS_waitid, P_PID, child, &info, WEXITED);
    signals_of(context)->successor = 0;
    if (result)
        exit_context(STATUS_LOST);
    exit_context(info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status);
}

long child_call(struct call *call) {
    switch (call->number) {
    case SYS_clone:
        return start_child(call);
    case SYS_wait4:
        return wait_for_status(call);
    case SYS_waitid:
        return wait_for_information(call);
    case SYS_exit_group:
        exit_context((int)call->a[0]);
    }
    return replace_program(call);
}
