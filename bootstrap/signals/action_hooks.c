/* Expresses signal, sigset and the other older functions as sigaction, with the flags that glibc
 * gives each. All of them end in signal_set_action, which records the action as a layer. */
#include "action_hooks.h"

#include "base/macros.h"
#include "image/hook.h"
#include "image/module.h"
#include "layer_actions.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

static int hook_sigaction(const struct module *caller, int number, const struct sigaction *action,
                          struct sigaction *old) {
    return signal_set_action(caller->context, number, action, old);
}

static sighandler_t exchange_handler(const struct module *caller, int number,
                                     struct sigaction action) {
    if (action.sa_handler == SIG_ERR) {
        errno = EINVAL;
        return SIG_ERR;
    }
    return hook_sigaction(caller, number, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

static sighandler_t set_handler(const struct module *caller, int number, sighandler_t handler,
                                unsigned flags) {
    return exchange_handler(caller, number,
                            (struct sigaction){.sa_handler = handler, .sa_flags = (int)flags});
}

static sighandler_t hook_signal(const struct module *caller, int number, sighandler_t handler) {
    struct sigaction action = {.sa_handler = handler};
    action.sa_flags = signal_interrupts(caller->context, number) ? 0 : SA_RESTART;
    return sigaddset(&action.sa_mask, number) == 0 ? exchange_handler(caller, number, action)
                                                   : SIG_ERR;
}

static int hook_siginterrupt(const struct module *caller, int number, int interrupts) {
    struct sigaction action;
    if (hook_sigaction(caller, number, NULL, &action) != 0)
        return -1;
    action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
    int result = hook_sigaction(caller, number, &action, NULL);
    if (result == 0)
        signal_set_interrupts(caller->context, number, interrupts != 0);
    return result;
}

static sighandler_t hook_sysv_signal(const struct module *caller, int number,
                                     sighandler_t handler) {
    return set_handler(caller, number, handler, SA_RESETHAND | SA_NODEFER);
}

static int hook_sigignore(const struct module *caller, int number) {
    return set_handler(caller, number, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

static sighandler_t hook_sigset(const struct module *caller, int number, sighandler_t handler) {
    struct sigaction old = {.sa_handler = SIG_ERR};
    sigset_t one;
    sigset_t before;
    if (handler == SIG_HOLD)
        hook_sigaction(caller, number, NULL, &old);
    else
        old.sa_handler = set_handler(caller, number, handler, 0);
    if (old.sa_handler == SIG_ERR)
        return SIG_ERR;
    sigemptyset(&one);
    sigaddset(&one, number);
    pthread_sigmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &one, &before);
    return sigismember(&before, number) ? SIG_HOLD : old.sa_handler;
}

void signal_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_CALLER("sigaction", hook_sigaction),
        WITH_CALLER("__sigaction", hook_sigaction),
        WITH_CALLER("signal", hook_signal),
        WITH_CALLER("bsd_signal", hook_signal),
        WITH_CALLER("ssignal", hook_signal),
        WITH_CALLER("sysv_signal", hook_sysv_signal),
        WITH_CALLER("__sysv_signal", hook_sysv_signal),
        WITH_CALLER("siginterrupt", hook_siginterrupt),
        WITH_CALLER("sigset", hook_sigset),
        WITH_CALLER("sigignore", hook_sigignore),
    };
    hooks_add(table, rows, COUNT(rows));
}
