/* berth's handlers for real signals. A **catcher** lies over the host's action for a signal. It
 * offers each to the contained contexts, and passes on to that action what none of them takes. */
#ifndef BERTH_SIGNALS_CATCHERS_H
#define BERTH_SIGNALS_CATCHERS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* A taker gives true if the signal was a context's. It must be set before anything is caught. */
typedef bool signal_taker(siginfo_t *info, void *machine);
void catchers_prepare(signal_taker *take);

/* Puts a catcher over the action of each signal in the set, for good. A later call covers the
 * actions that the host has set since. */
void catchers_install(uint64_t signals);
bool catcher_is_on_top(int number);

/* Like catchers_install, but counted: the host's action comes back when the last user has released
 * the signal. */
void catchers_retain(uint64_t signals);
void catchers_release(uint64_t signals);

/* Whether the host's action is SIG_IGN, be that in force or beneath a catcher. */
bool catcher_host_ignores(int number);

#endif
