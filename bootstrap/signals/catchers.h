/* berth's handlers for real signals. A **catcher** lies over the host's action for a signal. It
 * offers each to the contained contexts, and passes on to that action what none of them takes. */
#ifndef BERTH_SIGNALS_CATCHERS_H
#define BERTH_SIGNALS_CATCHERS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Gives true if the signal was a context's. It must be set before anything is caught. */
typedef bool signal_taker(siginfo_t *info, void *machine);
void catchers_prepare(signal_taker *take);

/* Puts a catcher over each action of the set, or over those that the host has set since. */
void catchers_install(uint64_t signals);
bool catcher_is_on_top(int number);

/* The same for a time. The host's action comes back when the last user has released it. */
void catchers_retain(uint64_t signals);
void catchers_release(uint64_t signals);

bool catcher_host_ignores(int number);

#endif
