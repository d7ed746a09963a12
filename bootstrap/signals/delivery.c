/* The receiving side of state.h's scheme. In the handler of STOP_SIGNAL or of a fault, it takes a
 * signal and starts the context's handler as the kernel would: with its mask, on its stack, and
 * with the interrupted registers. */
#include "delivery.h"

#include "arch/calls.h"
#include "arch/signal_frames.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "machine.h"
#include "outside.h"
#include "queue.h"
#include "registers.h"
#include "sending.h"
#include "state.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static THREAD_LOCAL volatile struct {
    bool is_held;
    bool was_rung; /* while signals were held, so signals_release must ring again */
} this_thread;

void signals_hold(void) {
    this_thread.is_held = true;
}

void signals_release(void) {
    this_thread.is_held = false;
    if (RARELY(this_thread.was_rung)) {
        this_thread.was_rung = false;
        SYSTEM_CALL(SYS_tgkill, getpid(), gettid(), STOP_SIGNAL);
    }
}

void member_set_mask(struct context *context, struct member *member, uint64_t mask) {
    uint64_t before = atomic_exchange(&member->mask, mask & ~UNBLOCKABLE);
    if (member->is_bare)
        context->members.outside_mask = member->mask;
    if (signal_is_due(context, member))
        thread_ring(member->thread);
    /* This thread may have been rung for a signal that it now blocks, so another must take it. */
    if (context->members.signals_queued && (mask & ~before))
        signals_send_on(context);
}

bool member_is_on_signal_stack(const struct member *member, uintptr_t stack) {
    return stack - (uintptr_t)member->signal_stack.ss_sp - 1 < member->signal_stack.ss_size;
}

struct handling {
    struct context *context;
    struct member *member;
    struct action action;
    uint64_t mask; /* the thread's, before the signal */
    int error;
    siginfo_t *info;
    ucontext_t *machine;
};

/* Blocks what the handler asks for. A fault in setting up its frame then finds that signal blocked,
 * and so ends the context. */
static struct handling begin_handling(struct context *context, struct member *member, int number) {
    struct action *action = signal_action(context, number);
    struct handling handling = {context, member, *action, member->mask, errno};
    if (action->flags & SA_RESETHAND)
        action->handler = SIG_DFL;
    member->mask |= action->mask | (action->flags & SA_NODEFER ? 0 : signal_bit(number));
    member->handlers_run++;
    member->was_interrupted |= !(action->flags & SA_RESTART);
    return handling;
}

/* The handler sees the context's mask and signal stack in `machine`, and may change that mask. The
 * kernel must find the real ones there afterwards. */
static void call_handler(void *argument) {
    const struct handling *handling = argument;
    ucontext_t *machine = handling->machine;
    uint64_t *mask = (uint64_t *)(void *)&machine->uc_sigmask;
    uint64_t real_mask = *mask;
    stack_t real_stack = machine->uc_stack;
    *mask = handling->mask;
    machine->uc_stack = handling->member->signal_stack;
    real_mask_set(SIG_SETMASK, real_mask & ~signal_bit(STOP_SIGNAL));
    member_set_mask(handling->context, handling->member, handling->member->mask);
    errno = handling->error;
    ((void (*)(int, siginfo_t *, void *))(any_function)handling->action.handler)(
        handling->info->si_signo, handling->info, machine);
    real_mask_set(SIG_BLOCK, signal_bit(STOP_SIGNAL)); /* so that the next handler does not nest */
    member_set_mask(handling->context, handling->member, *mask);
    *mask = real_mask;
    machine->uc_stack = real_stack;
}

static void call_moved_handler(void *argument, siginfo_t *info, ucontext_t *machine) {
    struct handling *handling = argument;
    struct frame *frame = innermost_frame();
    bool was_waiting = frame && frame->is_waiting;
    handling->info = info;
    handling->machine = machine;
    set_waiting(false);
    call_handler(handling);
    set_waiting(was_waiting);
}

/* Starts the context's handler from within berth's. That runs on berth's signal stack, where the
 * next real signal would overwrite its frame as soon as the thread went to another stack. So the
 * kernel's whole frame moves to the stack that the context's handler is to use. */
static _Noreturn void start_handler(struct context *context, struct member *member,
                                    const siginfo_t *info, void *machine) {
    struct handling handling = begin_handling(context, member, info->si_signo);
    uintptr_t top = signal_frame_top(machine);
    if ((handling.action.flags & SA_ONSTACK) && member->signal_stack.ss_size &&
        !member_is_on_signal_stack(member, interrupted_stack(machine)))
        top = (uintptr_t)member->signal_stack.ss_sp + member->signal_stack.ss_size;
    if (!(handling.action.flags & SA_RESTART))
        signal_frame_interrupt_call(machine);
    signal_frame_move(machine, info, top, call_moved_handler, &handling, sizeof handling);
}

void signal_deliver_fault(struct context *context, const siginfo_t *info, void *machine) {
    struct member *member = member_of(context);
    if (member && !context->life.stop && !(member->mask & signal_bit(info->si_signo)) &&
        action_is_handler(signal_action(context, info->si_signo)))
        start_handler(context, member, info, machine);
}

/* Takes the next queued signal that has a handler. Those that have none get their default action on
 * the way, or are ignored. */
static bool take_next(struct context *context, const struct member *member, siginfo_t *info) {
    while (!context->life.stop &&
           queue_take(signals_of(context)->queue, &context->members.signals_queued, member,
                      ~(member->mask | member->awaited), info)) {
        if (action_is_handler(signal_action(context, info->si_signo)))
            return true;
        signal_act_without_handler(context, info->si_signo);
    }
    return false;
}

static void handle_in_frame(void *argument) {
    struct handling *outside = argument;
    siginfo_t info;
    while (take_next(outside->context, outside->member, &info)) {
        struct handling handling = begin_handling(outside->context, outside->member, info.si_signo);
        handling.info = &info;
        handling.machine = outside->machine;
        if (!(handling.action.flags & SA_RESTART))
            signal_frame_interrupt_call(handling.machine);
        call_handler(&handling);
    }
}

/* The handlers get a frame of their own. If one does not return, what it may have changed in
 * `machine` is put back. */
void signals_deliver_outside(struct context *context, struct member *member, void *machine) {
    struct frame frame;
    ucontext_t before;
    memcpy(&before, machine, UCONTEXT_HEAD);
    frame_init(&frame, context);
    frame.is_handler = true;
    if (!frame_call(&frame, handle_in_frame,
                    &(struct handling){context, member, .machine = machine}))
        memcpy(machine, &before, UCONTEXT_HEAD);
}

/* Whether a context other than that of the innermost frame has a signal for the calling thread.
 * Such a signal cannot wait until the thread comes back: a garbage collector signals each thread
 * that it knows, and waits for it, wherever it is. */
static bool has_signal_for_caller(struct context *context, void *found) {
    if (!context->members.signals_queued || context->life.stop ||
        context->life.epoch == EPOCH_FROZEN ||
        (innermost_frame() && innermost_frame()->context == context))
        return false;
    struct member *member = *(struct member **)found =
        member_with_handle(context, current_thread());
    if (!member || member == signals_of(context)->courier)
        return false;
    if (member->depth || member->is_bare)
        return signal_is_due(context, member) && !member->awaited;
    return queue_pending(signals_of(context)->queue, member) & ~member->mask;
}

bool signals_deliver(void *machine, bool is_busy) {
    struct frame *frame = innermost_frame();
    struct member *member = NULL;
    siginfo_t info;
    if (this_thread.is_held) {
        this_thread.was_rung = true;
        return true;
    }
    for (struct context *context; (context = outside_find(has_signal_for_caller, &member));) {
        if (!is_busy)
            signals_deliver_outside(context, member, machine);
        outside_let_go(context);
        if (is_busy)
            return false;
    }
    if (!frame || !frame->context || !frame->context->containment || !frame->member ||
        !signal_is_due(frame->context, frame->member))
        return true;
    if (is_busy || !frame->can_jump)
        return false;
    if (take_next(frame->context, frame->member, &info))
        start_handler(frame->context, frame->member, &info, machine);
    return true;
}
