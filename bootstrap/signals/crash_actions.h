/* A contained context's own actions for the signals of a crash. The kernel never hears of them: it
 * calls berth, which gives them the first chance. All of this is async-signal-safe. */
#ifndef BERTH_SIGNALS_CRASH_ACTIONS_H
#define BERTH_SIGNALS_CRASH_ACTIONS_H

#include "context/context.h"
#include "context/resource.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

extern const struct resource crash_action_resource;

static inline bool is_crash_signal(int number) {
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

/* sigaction, for such a signal or for STOP_SIGNAL, whose action is never taken. */
void crash_action_exchange(struct context *context, int number, const struct sigaction *action,
                           struct sigaction *old);
/* The running context with such actions whose code has that address, or NULL. */
struct context *crash_actions_find(uintptr_t code);

#endif
