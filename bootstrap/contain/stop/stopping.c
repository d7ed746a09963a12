/* The handler of STOP_SIGNAL, and the jump out of a stopped context. Whoever stops a context marks
 * it and signals its threads. Each then asks safe_points.c whether it may jump, and if not, has a
 * timer signal it again. */
#include "stopping.h"

#include "arch/calls.h"
#include "arch/signal_frames.h"
#include "backtrace.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/lock_files.h"
#include "base/macros.h"
#include "contain/kernel/dispatch.h"
#include "contain/libc/own_threads.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/resource.h"
#include "context/thread_tasks.h"
#include "context/threads.h"
#include "glibc/abandoning.h"
#include "glibc/cancellation.h"
#include "glibc/link_maps.h"
#include "glibc/thread_record.h"
#include "safe_points.h"
#include "signals/delivery.h"
#include "signals/mailbox.h"
#include "signals/sending.h"
#include "signals/timers.h"
#include "visitors.h"
#include "watch.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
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

/* The **reminder** is a timer by which a thread that is at no safe point has the kernel signal it
 * again, so nobody has to watch it. The timer's system calls are made directly, since libc's
 * functions are not async-signal-safe. */
static THREAD_LOCAL struct {
    int id;
    pid_t process; /* 0 if there is no timer; a forked child has none */
} reminder;

static THREAD_LOCAL uint64_t last_pause;
static sigset_t all_signals;

void remind_after(uint64_t nanoseconds) {
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = STOP_SIGNAL, ._sigev_un._tid = gettid()};
    if (reminder.process != getpid() &&
        syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &reminder.id) != 0)
        return;
    reminder.process = getpid();
    syscall(SYS_timer_settime, reminder.id, 0,
            &(struct itimerspec){.it_value = timespec_from_ns(nanoseconds)}, NULL);
}

/* Each reminder in a row comes a little later, or a slow machine would do nothing but take
 * signals. */
static void remind_soon(void) {
    last_pause = last_pause ? last_pause + last_pause / 8 : SOON_NS;
    last_pause = last_pause < MUCH_LATER_NS ? last_pause : MUCH_LATER_NS;
    remind_after(last_pause);
}

void reminder_cancel(void) {
    last_pause = 0;
    if (reminder.process && reminder.process == getpid())
        syscall(SYS_timer_delete, reminder.id);
    reminder.process = 0;
}

void signal_own_thread(void) {
    raise(STOP_SIGNAL);
}

/* Waits a while for the context's threads to stop, since they may be using variables on this stack,
 * which the jump gives up. A contained context's own thread need not wait, because its stack
 * stays. */
static void wait_for_own_threads(struct frame *frame) {
    struct context *context = frame->context;
    for (struct frame *each = frame; each; each = each->outer)
        if (each->context == context && each->is_counted) {
            each->is_counted = false;
            context->life.threads_running--;
        }
    for (uint64_t start = monotonic_ns(); context->life.threads_running &&
                                          !(context->containment && frame->is_thread) &&
                                          monotonic_ns() - start < WAIT_FOR_OTHERS_NS;)
        pause_ns(PAUSE_NS);
}

void leave_stopped(struct frame *frame) {
    struct context *context = frame->context;
    frame->can_jump = false;
    reminder_cancel();
    unwinder_abandon();
    thread_record_restore(context->containment ? frame->before.record : (struct thread_record){0});
    abandon_streams(context->containment ? frame->before.locks : (struct stream_locks){{0}});
    wait_for_own_threads(frame);
    resources_after_jump(context);
    if (context->containment) {
        side_stack_abandon();
        signals_release();
    } else { /* the thread is about to end, and its signal stack may be the context's */
        pthread_sigmask(SIG_BLOCK, &all_signals, NULL);
    }
    jump_across_stacks(frame->jump, FRAME_JUMP);
}

void leave_stopped_from_handler(struct frame *frame, const void *machine) {
    frame_note_mask(&((const ucontext_t *)machine)->uc_sigmask);
    signal_frame_restore_keys(machine);
    leave_stopped(frame);
}

/* return_trap leads here. If the trapped call was a fork, the child arrives too. It has no frame of
 * its own to go back to, so it ends. */
static void on_trapped_return(void) {
    struct frame *frame = innermost_frame();
    if (frame->process != getpid())
        _exit(128 + SIGKILL);
    leave_stopped(frame);
}

static void seek_way_out(struct frame *frame, void *machine) {
    /* A wait such as sigsuspend may unblock STOP_SIGNAL only while it lasts. The mask that comes
     * back after this handler must let the signal in too, or no reminder would arrive. */
    sigdelset(&((ucontext_t *)machine)->uc_sigmask, STOP_SIGNAL);
    enum readiness readiness = safe_point_seek(frame, machine);
    if (readiness == READY)
        leave_stopped_from_handler(frame, machine);
    if (readiness == IN_THE_HOST)
        remind_after(MUCH_LATER_NS);
    else
        remind_soon();
}

/* Pauses one of the context's own threads for a checkpoint, if it can be saved here. It needs no
 * reminder, since threads_pause signals it again until it has paused. */
static void try_to_pause(struct frame *frame, void *machine) {
    struct context_life *life = &frame->context->life;
    life->threads_pausing++;
    bool has_paused = life->is_pausing && frame->member->own && may_be_saved_at(frame, machine) &&
                      own_thread_pause(frame, machine);
    life->threads_pausing--;
    if (!has_paused)
        return;
    frame->can_jump = false;
    reminder_cancel();
    thread_record_restore(frame->before.record);
    jump_across_stacks(frame->jump, FRAME_JUMP);
}

/* STOP_SIGNAL also serves deadlines and the context's own signals, so the handler looks for all
 * that may be due. */
static void on_stop_signal(int number, siginfo_t *info, void *machine) {
    struct frame *frame = innermost_frame();
    bool is_inside = frame && frame->can_jump && frame->context && frame->process == getpid();
    int error = errno;
    (void)number;
    timers_note_signal(info);
    mailboxes_note_signal(info);
    watches_check();
    errno = error;
    if (is_inside && frame->context->life.stop)
        seek_way_out(frame, machine);
    else if (is_inside && frame->context->life.is_pausing && frame->is_thread)
        try_to_pause(frame, machine);
    else if (!signals_deliver(machine, is_in_berths_work() || (frame && frame->is_unstoppable)))
        remind_soon();
    else
        last_pause = 0;
    errno = error;
}

/* The handler blocks other signals, so that no handler of the context's interrupts it. SIGSEGV and
 * SIGBUS stay open, since unwinding a damaged stack may fault. */
berth_status stopping_prepare(void) {
    struct sigaction action = {.sa_sigaction = on_stop_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    if (!abandoning_prepare())
        return fail(BERTH_SYSTEM, "threads cannot be stopped: this glibc keeps its locks in a way "
                                  "that berth does not know");
    system_libraries_find();
    sigfillset(&all_signals);
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGSEGV);
    sigdelset(&action.sa_mask, SIGBUS);
    return_trap_target = on_trapped_return;
    return sigaction(STOP_SIGNAL, &action, NULL) == 0
               ? BERTH_OK
               : fail_system("cannot handle the signal that stops threads");
}

/* The code is stored before the stop, so that whoever sees the stop finds it. Each kind of stop has
 * a place of its own, since a timeout that loses the race must not overwrite a crash's code. */
bool context_begin_stop(struct context *context, enum stop why, int code) {
    if (context->life.stop)
        return false;
    context->life.stop_codes[why] = code;
    if (!atomic_compare_exchange_strong(&context->life.stop, &(enum stop){NOT_STOPPED}, why))
        return false;
    if (why != STOPPED_FOR_UNLOAD) /* an unload comes only when no handle is entered */
        visitors_settle();
    visitors_signal(context);
    context_settle_stop(context);
    return true;
}

bool context_has_visits(const struct context *context) {
    return context->life.visits || visitors_have_unfenced_visit(context);
}

void context_settle_stop(struct context *context) {
    if (!context->containment || context->life.threads_running || context_has_visits(context))
        return;
    timers_stop(context);
    lock_files_drop_all(context);
}

/* Stops the context's own threads, and waits for them. An ordinary context's threads are not
 * visitors, so context_begin_stop misses them. They are signalled here until they have gone. */
static bool end_threads(struct context *context) {
    enum {
        SPIN_NS = 300000 /* a sleep would take longer than most threads do */
    };
    context_begin_stop(context, STOPPED_FOR_UNLOAD, 0);
    uint64_t start = monotonic_ns();
    for (uint64_t waited = 0;
         context_count_threads(context, context->containment ? NULL : thread_ring);
         waited = monotonic_ns() - start) {
        if (waited > WAIT_FOR_THE_END_NS)
            return false;
        if (context->containment && waited < SPIN_NS)
            sched_yield();
        else
            pause_ns(PAUSE_NS + waited / 4);
    }
    return true;
}

/* Drops the tasks that the host's other threads have in the context, since they cannot come to run
 * them. */
static void drop_thread_tasks(struct context *context) {
    if (context->containment)
        thread_tasks_drop(context, 0);
}

const struct resource thread_ending_resource = {NO_RESOURCE_STATE, .end_threads = end_threads,
                                                .undo = drop_thread_tasks};
