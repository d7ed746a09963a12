#include "crash_signals.h"

#include "backtrace.h"
#include "base/lock.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/events.h"
#include "context/frame.h"
#include "context/threads.h"
#include "crashes.h"
#include "registers.h"
#include "signals/crash_actions.h"
#include "watch.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* As the kernel would, but that a further fault must still reach berth. */
static void call_own_handler(struct context *context, struct sigaction action, siginfo_t *info,
                             ucontext_t *machine) {
    sigset_t mask;
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        crash_action_exchange(context, info->si_signo, &(struct sigaction){0}, NULL);
    sigemptyset(&mask);
    memcpy(&mask, &machine->uc_sigmask, NSIG / CHAR_BIT);
    sigorset(&mask, &mask, &action.sa_mask);
    for (int number = 1; number < NSIG; number++)
        if (is_crash_signal(number) || number == STOP_SIGNAL)
            sigdelset(&mask, number);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    action.sa_sigaction(info->si_signo, info, machine);
}

/* A handler that faults again and again would overflow the signal stack, and end the process. */
static bool has_stack_for_handler(void) {
    enum {
        RESERVE = 32 << 10
    };
    stack_t stack;
    return sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_ONSTACK) ||
           (size_t)((char *)&stack - (char *)stack.ss_sp) > RESERVE;
}

/* Whether the context goes on. abort() goes on to end the process once a handler has returned. */
static bool is_handled_by(struct context *context, siginfo_t *info, void *machine) {
    struct sigaction action;
    struct backtrace trace;
    crash_action_exchange(context, info->si_signo, NULL, &action);
    bool is_ignored = action.sa_handler == SIG_IGN;
    if (context->life.stop || action.sa_handler == SIG_DFL || (is_ignored && info->si_code > 0) ||
        !has_stack_for_handler())
        return false;
    if (!is_ignored)
        call_own_handler(context, action, info, machine);
    if (info->si_signo == SIGABRT)
        backtrace_take(&trace, machine);
    return info->si_signo != SIGABRT || !backtrace_has_abort(&trace);
}

/* True if the signal was a context's, and has been dealt with. One that another process has sent
 * is nobody's. */
static bool take_for_context(siginfo_t *info, void *machine) {
    bool is_sent = info->si_code <= 0;
    struct frame *frame = is_sent ? contained_frame() : frame_to_leave();
    if (is_sent && info->si_pid != getpid())
        return false;
    struct context *context =
        frame ? frame->context : crash_actions_find(interrupted_code(machine));
    frame_note_mask(&((ucontext_t *)machine)->uc_sigmask);
    if (context && is_handled_by(context, info, machine))
        return true;
    return frame && crash_by_signal(frame, info, machine);
}

/* A fault that is not handled comes again when its instruction does. */
static void pass_to_host(struct sigaction *beneath, int number, siginfo_t *info, void *machine) {
    struct sigaction action = *beneath;
    if (action.sa_handler == SIG_IGN && info->si_code <= 0)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (info->si_code <= 0 || number == SIGTRAP || number == SIGSYS)
            raise(number);
        return;
    }
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        beneath->sa_handler = SIG_DFL;
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&action.sa_mask, number);
    sigset_t mask;
    sigemptyset(&mask);
    memcpy(&mask, &((ucontext_t *)machine)->uc_sigmask, NSIG / CHAR_BIT);
    sigorset(&mask, &mask, &action.sa_mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    action.sa_sigaction(number, info, machine);
}

/* A handler that the host has set over berth's may pass signals on to it, while berth in turn goes
 * on top of that handler. So each time has a function of its own, which knows what lay beneath. */
enum {
    TIMES = 8
};

static LARGE struct sigaction beneath[TIMES][SIGSYS + 1];

static void on_crash_signal(unsigned time, int number, siginfo_t *info, void *machine) {
    int error = errno;
    if (number == SIGINT)
        watches_interrupt();
    else
        backtrace_catch_fault();
    if (number == SIGINT || !take_for_context(info, machine))
        pass_to_host(&beneath[time][number], number, info, machine);
    errno = error;
}

#define HANDLER(time)                                                                              \
    static void handler_##time(int number, siginfo_t *info, void *machine) {                       \
        on_crash_signal(time, number, info, machine);                                              \
    }

HANDLER(0)
HANDLER(1)
HANDLER(2)
HANDLER(3)
HANDLER(4)
HANDLER(5)
HANDLER(6)
HANDLER(7)

static void (*const handlers[TIMES])(int, siginfo_t *, void *) = {
    handler_0, handler_1, handler_2, handler_3, handler_4, handler_5, handler_6, handler_7};

static bool is_own(const struct sigaction *action) {
    bool is = false;
    for (size_t i = 0; i < TIMES; i++)
        is |= action->sa_sigaction == handlers[i];
    return is && (action->sa_flags & SA_SIGINFO);
}

static void catch_signal(int number) {
    static unsigned counts[SIGSYS + 1];
    struct sigaction current;
    unsigned time = 0;
    sigaction(number, NULL, &current);
    while (time < counts[number] && current.sa_sigaction != handlers[time] &&
           current.sa_handler != beneath[time][number].sa_handler)
        time++;
    time -= time == TIMES;
    counts[number] += time == counts[number];
    /* signal() gives a handler back without its flags. */
    if (current.sa_sigaction != handlers[time])
        beneath[time][number] = current;
    else if (current.sa_flags & SA_SIGINFO)
        return;
    struct sigaction own = {.sa_sigaction = handlers[time],
                            .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    if (number == SIGINT) /* it is to break off the host's system calls as it did before */
        own.sa_flags = SA_SIGINFO | (current.sa_flags & (SA_ONSTACK | SA_RESTART));
    sigfillset(&own.sa_mask);
    for (int other = 1; other <= SIGSYS; other++)
        if (is_crash_signal(other))
            sigdelset(&own.sa_mask, other);
    sigaction(number, &own, NULL);
}

void crashes_catch(void) {
    backtrace_prepare();
    lock();
    for (int number = 1; number <= SIGSYS; number++)
        if (is_crash_signal(number))
            catch_signal(number);
    unlock();
}

bool crashes_catch_again(void) {
    struct sigaction current;
    bool is_lost = sigaction(SIGSEGV, NULL, &current) == 0 && !is_own(&current);
    if (is_lost)
        crashes_catch();
    return is_lost;
}

void interrupts_catch(void) {
    struct sigaction current;
    if (sigaction(SIGINT, NULL, &current) != 0 || is_own(&current) ||
        current.sa_handler == SIG_DFL || current.sa_handler == SIG_IGN)
        return;
    lock();
    catch_signal(SIGINT);
    unlock();
}
