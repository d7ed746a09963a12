/* take_signal is offered every signal that a catcher gets. It sorts them into faults, signals from
 * this process and signals from outside. Whatever no context takes goes on to the host's action. */
#include "crash_signals.h"

#include "arch/system_calls.h"
#include "backtrace.h"
#include "base/process.h"
#include "contain/kernel/children.h"
#include "contain/kernel/ledger.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/modules.h"
#include "crashes.h"
#include "registers.h"
#include "signals/catchers.h"
#include "signals/delivery.h"
#include "signals/mailbox.h"
#include "signals/outside.h"
#include "signals/sending.h"
#include "signals/state.h"
#include "watch.h"

#include <signal.h>
#include <unistd.h>

static bool has_code(struct context *context, void *machine) {
    return context_contains(context, interrupted_code(machine));
}

/* A fault goes first to the context's own handler, and otherwise crashes the context. Code that the
 * host has called through a bare pointer has no frame to go back to, but still gets its handler. */
static bool take_fault(const siginfo_t *info, void *machine) {
    if (copy_catch_fault(machine))
        return true;
    backtrace_catch_fault();
    struct frame *frame = frame_to_leave();
    struct context *context = frame ? frame->context : outside_find(has_code, machine);
    if (context && !frame)
        outside_let_go(context);
    if (context)
        signal_deliver_fault(context, info, machine);
    return frame && crash_by_signal(frame, info, machine);
}

/* For a signal that this process has sent itself: a write has failed, or code of the host's has
 * aborted. */
static bool take_self_sent(const siginfo_t *info, void *machine) {
    struct frame *frame = contained_frame();
    uint64_t bit = signal_bit(info->si_signo);
    if (!frame || !frame->member)
        return false;
    struct context *context = frame->context;
    if (bit & CRASH_SIGNALS) {
        struct backtrace trace;
        backtrace_take(&trace, machine);
        if (backtrace_has_abort(&trace) ||
            !action_is_handler(signal_action(context, info->si_signo)))
            return crash_by_signal(frame, info, machine);
    } else if (!(bit & WRITE_SIGNALS) || !(frame->is_waiting || has_code(context, machine))) {
        return false;
    }
    signal_send(context, frame->member, info);
    return true;
}

static bool is_blocked_or_handled(const struct context *context, int number) {
    FOR_EACH_MEMBER (member, context)
        if (member->depth && (member->mask & signal_bit(number)))
            return true;
    return signal_action(context, number)->handler != SIG_DFL;
}

static bool has_sender(const siginfo_t *info) {
    return info->si_code == SI_USER || info->si_code == SI_QUEUE || info->si_code == SI_TKILL;
}

/* Whether a signal from outside the process concerns this context. */
static bool is_meant_for(struct context *context, void *argument) {
    const siginfo_t *info = argument;
    const struct signal_state *state = signals_of(context);
    if (info->si_signo == SIGCHLD)
        return children_include(context, info->si_pid);
    if (info->si_code == SI_MESGQ)
        return state->has_queue;
    if (info->si_code == SI_SIGIO || (info->si_code >= POLL_IN && info->si_code <= POLL_HUP))
        return record_of_own(context, info->si_fd) != NULL;
    if (state->is_the_program && (has_sender(info) || info->si_code == SI_KERNEL))
        return state->successor || is_blocked_or_handled(context, info->si_signo);
    return has_sender(info) && children_include(context, info->si_pid);
}

static bool take_from_outside(siginfo_t *info) {
    arrival_begin();
    struct context *context = outside_find(is_meant_for, info);
    if (context && info->si_signo != SIGCHLD)
        signal_send(context, NULL, info);
    if (context)
        outside_let_go(context);
    arrival_end();
    return context != NULL;
}

static bool take_signal(siginfo_t *info, void *machine) {
    if (info->si_code > 0 && (signal_bit(info->si_signo) & CRASH_SIGNALS))
        return take_fault(info, machine);
    if (info->si_signo == SIGINT)
        watches_interrupt();
    if (getpid() != recorded_process())
        return false;
    if ((info->si_code == SI_USER || info->si_code == SI_TKILL) && info->si_pid == getpid())
        return take_self_sent(info, machine);
    return take_from_outside(info);
}

void crashes_catch(void) {
    backtrace_prepare();
    catchers_prepare(take_signal);
    catchers_install(CRASH_SIGNALS);
}

bool crashes_catch_again(void) {
    bool is_lost = !catcher_is_on_top(SIGSEGV);
    if (is_lost)
        crashes_catch();
    return is_lost;
}

void interrupts_catch(void) {
    struct sigaction current;
    if (!catcher_is_on_top(SIGINT) && sigaction(SIGINT, NULL, &current) == 0 &&
        current.sa_handler != SIG_DFL && current.sa_handler != SIG_IGN)
        catchers_install(SIGNAL_BIT(INT));
}
