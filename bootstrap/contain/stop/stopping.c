#include "stopping.h"

#include "arch/calls.h"
#include "backtrace.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/macros.h"
#include "contain/heap/heap_lock.h"
#include "contain/heap/libc_heap.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/resource.h"
#include "context/thread_tasks.h"
#include "context/threads.h"
#include "float_state.h"
#include "glibc/abandoning.h"
#include "safe_points.h"
#include "visitors.h"
#include "watch.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SOON_NS = 200000,
    MUCH_LATER_NS = 100000000,
    WAIT_FOR_OTHERS_NS = 200000000,
    WAIT_FOR_THE_END_NS = 1000000000,
    PAUSE_NS = 20000
};

/* A thread that is at no safe point has the kernel signal it again, so nobody has to watch it. The
 * calls are made directly, since libc's are not async-signal-safe. */
static THREAD_LOCAL struct {
    int id;
    pid_t process; /* 0 if there is no timer; a forked child has none */
} reminder;

static sigset_t all_signals;

void remind_after(uint64_t nanoseconds) {
    const uint64_t second = 1000000000;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = STOP_SIGNAL, ._sigev_un._tid = gettid()};
    if (reminder.process != getpid() &&
        syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &reminder.id) != 0)
        return;
    reminder.process = getpid();
    syscall(SYS_timer_settime, reminder.id, 0,
            &(struct itimerspec){
                .it_value = {(time_t)(nanoseconds / second), (long)(nanoseconds % second)}},
            NULL);
}

void stop_self_no_more(void) {
    if (reminder.process && reminder.process == getpid())
        syscall(SYS_timer_delete, reminder.id);
    reminder.process = 0;
}

void stop_self_soon(void) {
    raise(STOP_SIGNAL);
}

/* The context's other threads may be using variables on this stack, which the jump gives up. */
static void wait_for_own_threads(struct frame *frame) {
    struct context *context = frame->context;
    for (struct frame *each = frame; each; each = each->outer)
        if (each->context == context && each->is_counted) {
            each->is_counted = false;
            context->life.threads_running--;
        }
    for (uint64_t start = monotonic_ns();
         context->life.threads_running && monotonic_ns() - start < WAIT_FOR_OTHERS_NS;)
        pause_ns(PAUSE_NS);
}

void leave_stopped(struct frame *frame) {
    frame->can_jump = false;
    stop_self_no_more();
    heap_lock_abandon();
    unwinder_abandon();
    libc_heap_lend(NULL);
    abandon_cleanups(frame->stack);
    abandon_streams(frame->context->containment ? frame->before.locks : (struct stream_locks){{0}});
    wait_for_own_threads(frame);
    resources_after_jump(frame->context);
    if (frame->context->containment)
        float_state_restore(frame->before.floats);
    else /* the thread is about to end, and its signal stack may be the context's */
        pthread_sigmask(SIG_BLOCK, &all_signals, NULL);
    siglongjmp(frame->jump, FRAME_JUMP);
}

/* A child that was being forked has no frame of its own to go back to. */
static void on_trapped_return(void) {
    struct frame *frame = innermost_frame();
    if (frame->process != getpid())
        _exit(128 + SIGKILL);
    leave_stopped(frame);
}

static void on_stop_signal(int number, siginfo_t *info, void *machine) {
    struct frame *frame = innermost_frame();
    int error = errno;
    (void)number, (void)info;
    watches_check();
    if (frame && frame->can_jump && frame->context && frame->context->life.stop &&
        frame->process == getpid()) {
        enum readiness readiness = safe_point_seek(frame, machine);
        /* No sooner, since the mask may be that of a handler of the host's, which will return. */
        if (readiness == READY) {
            frame_note_mask(&((ucontext_t *)machine)->uc_sigmask);
            leave_stopped(frame);
        }
        remind_after(readiness == IN_THE_HOST ? MUCH_LATER_NS : SOON_NS);
    }
    errno = error;
}

/* No handler of the context's may come between, but a fault in unwinding must. */
berth_status stopping_prepare(void) {
    struct sigaction action = {.sa_sigaction = on_stop_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    if (!abandoning_prepare())
        return fail(BERTH_SYSTEM, "threads cannot be stopped: this glibc keeps its locks in a way "
                                  "that berth does not know");
    safe_points_prepare();
    sigfillset(&all_signals);
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGSEGV);
    sigdelset(&action.sa_mask, SIGBUS);
    return_trap_target = on_trapped_return;
    return sigaction(STOP_SIGNAL, &action, NULL) == 0
               ? BERTH_OK
               : fail_system("cannot handle the signal that stops threads");
}

bool context_begin_stop(struct context *context, enum stop why, int code) {
    if (context->life.stop)
        return false;
    context->life.stop_code = code;
    if (!atomic_compare_exchange_strong(&context->life.stop, &(enum stop){NOT_STOPPED}, why))
        return false;
    context->life.stop_code = code;
    if (why != STOPPED_FOR_UNLOAD) /* which comes only when no handle is entered */
        visitors_settle();
    visitors_signal(context);
    return true;
}

static void signal_thread(pid_t thread) {
    tgkill(getpid(), thread, STOP_SIGNAL);
}

/* An ordinary context's threads are no visitors, and are signalled until they have gone. */
static bool end_threads(struct context *context) {
    context_begin_stop(context, STOPPED_FOR_UNLOAD, 0);
    uint64_t start = monotonic_ns();
    for (uint64_t pause = PAUSE_NS;
         context_count_threads(context, context->containment ? NULL : signal_thread);
         pause += pause / 4) {
        if (monotonic_ns() - start > WAIT_FOR_THE_END_NS)
            return false;
        pause_ns(pause);
    }
    if (context->containment)
        thread_tasks_drop(context);
    return true;
}

const struct resource thread_ending_resource = {NO_RESOURCE_STATE, .end_threads = end_threads};
