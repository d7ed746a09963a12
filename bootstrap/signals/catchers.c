/* Installs the catchers, remembers the host's action beneath each, and acts that action out for a
 * signal that no context takes. contain/stop/crash_signals.c decides which signals are a
 * context's. */
#include "catchers.h"

#include "base/macros.h"
#include "lock.h"
#include "state.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>

/* The host may set a handler over a catcher and pass signals on to it, and berth may then put a
 * catcher over that handler. With one function for both, a signal would go round for ever. So each
 * **time** that berth covers another action, it uses another function, which knows what lay beneath
 * it. Once all are in use, the last serves again. */
enum {
    TIMES = 8
};

static struct caught {
    struct sigaction beneath[TIMES];
    unsigned times;    /* how many of `beneath` are in use */
    unsigned users;    /* of catchers_retain */
    atomic_bool stays; /* catchers_install has asked for it */
} caught[NSIG] LARGE;
static signal_taker *taker;

void catchers_prepare(signal_taker *take) {
    taker = take;
}

/* Takes the signal's default action. A fault need not be raised, since its instruction runs again
 * when the handler returns. That of SIGTRAP or SIGSYS may not. */
static void act_by_default(int number, const siginfo_t *info) {
    if (signal_bit(number) & PAUSING_SIGNALS) {
        raise(SIGSTOP);
    } else if (!(signal_bit(number) & HARMLESS_SIGNALS)) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (info->si_code <= 0 || number == SIGTRAP || number == SIGSYS ||
            !(signal_bit(number) & CRASH_SIGNALS))
            raise(number);
    }
}

/* Does what the kernel would have done with the host's action: reaps a child if SIGCHLD is ignored,
 * lets no fault be ignored, and applies the handler's mask and flags. */
static void pass_to_host(struct sigaction *beneath, int number, siginfo_t *info, void *machine) {
    struct sigaction action = *beneath;
    bool is_fault = info->si_code > 0 && (signal_bit(number) & CRASH_SIGNALS);
    if (action.sa_handler == SIG_IGN && number == SIGCHLD && info->si_code > 0)
        waitpid(info->si_pid, NULL, WNOHANG);
    if (action.sa_handler == SIG_IGN && !is_fault)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        act_by_default(number, info);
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

#define CATCHER(time)                                                                              \
    static void catcher_##time(int number, siginfo_t *info, void *machine) {                       \
        int error = errno;                                                                         \
        if (!taker(info, machine))                                                                 \
            pass_to_host(&caught[number].beneath[time], number, info, machine);                    \
        errno = error;                                                                             \
    }
CATCHER(0)
CATCHER(1)
CATCHER(2)
CATCHER(3)
CATCHER(4)
CATCHER(5)
CATCHER(6)
CATCHER(7)
static void (*const catchers[TIMES])(int, siginfo_t *, void *) = {
    catcher_0, catcher_1, catcher_2, catcher_3, catcher_4, catcher_5, catcher_6, catcher_7};

/* Which of the catchers the action is; TIMES if it is none. */
static unsigned time_of(const struct sigaction *action) {
    unsigned time = 0;
    while (time < TIMES && action->sa_sigaction != catchers[time])
        time++;
    return time;
}

bool catcher_is_on_top(int number) {
    struct sigaction current;
    return sigaction(number, NULL, &current) == 0 && time_of(&current) < TIMES &&
           (current.sa_flags & SA_SIGINFO);
}

bool catcher_host_ignores(int number) {
    struct sigaction current;
    if (sigaction(number, NULL, &current) != 0)
        return false;
    unsigned time = time_of(&current);
    return (time < TIMES ? caught[number].beneath[time] : current).sa_handler == SIG_IGN;
}

/* Puts a catcher over the present action, unless that is one. The catcher takes SA_RESTART from the
 * host's handler, so that it breaks off the host's system calls just as that did. A fault must
 * reach a catcher at any time, also while one runs, so the crash signals stay unblocked. */
static void install(int number) {
    struct caught *own = &caught[number];
    struct sigaction current;
    if (sigaction(number, NULL, &current) != 0)
        return;
    unsigned time = 0;
    while (time < own->times && current.sa_sigaction != catchers[time] &&
           current.sa_handler != own->beneath[time].sa_handler)
        time++;
    time -= time == TIMES;
    own->times += time == own->times;
    /* A catcher without SA_SIGINFO has been put back by signal(), which loses the flags. It is
     * installed again. */
    if (current.sa_sigaction != catchers[time])
        own->beneath[time] = current;
    else if (current.sa_flags & SA_SIGINFO)
        return;
    const struct sigaction *hosts = &own->beneath[time];
    struct sigaction action = {.sa_sigaction = catchers[time], .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (signal_bit(number) & CRASH_SIGNALS)
        action.sa_flags |= SA_NODEFER | SA_RESTART;
    else if (hosts->sa_handler == SIG_DFL || hosts->sa_handler == SIG_IGN)
        action.sa_flags |= SA_RESTART;
    else
        action.sa_flags |= hosts->sa_flags & SA_RESTART;
    memcpy(&action.sa_mask, &(uint64_t){~CRASH_SIGNALS}, sizeof(uint64_t));
    sigaction(number, &action, NULL);
}

static void install_for_good(int number) {
    caught[number].stays = true;
    install(number);
}

static void retain(int number) {
    caught[number].users++;
    install(number);
}

/* A catcher that the host has covered stays where it is, and goes on passing signals on. */
static void release(int number) {
    struct caught *own = &caught[number];
    struct sigaction current;
    if (--own->users || own->stays || sigaction(number, NULL, &current) != 0)
        return;
    unsigned time = time_of(&current);
    if (time < TIMES)
        sigaction(number, &own->beneath[time], NULL);
    own->times -= time + 1 == own->times;
}

static void for_each(uint64_t signals, void (*change)(int number)) {
    sigset_t mask;
    if (!signals)
        return;
    signal_lock(&mask);
    for (; signals; signals &= signals - 1)
        change(__builtin_ctzll(signals) + 1);
    signal_unlock(&mask);
}

/* Each load calls this, and usually finds the catchers in place. It then takes no lock. */
void catchers_install(uint64_t signals) {
    for (uint64_t left = signals; left; left &= left - 1) {
        int number = __builtin_ctzll(left) + 1;
        if (caught[number].stays && catcher_is_on_top(number))
            signals &= ~signal_bit(number);
    }
    for_each(signals, install_for_good);
}

void catchers_retain(uint64_t signals) {
    for_each(signals, retain);
}

void catchers_release(uint64_t signals) {
    for_each(signals, release);
}
