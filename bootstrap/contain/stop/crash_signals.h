/* Catching real signals, and deciding whether each belongs to a contained context or to the
 * host. */
#ifndef BERTH_CONTAIN_STOP_CRASH_SIGNALS_H
#define BERTH_CONTAIN_STOP_CRASH_SIGNALS_H

#include <stdbool.h>

/* Puts catchers over the host's actions for faults, or over those that the host has set since. */
void crashes_catch(void);
/* Does the same if the host has replaced the catcher for SIGSEGV, and says whether it has. */
bool crashes_catch_again(void);

/* Tells the watches of each SIGINT, if the host has a handler for that. */
void interrupts_catch(void);

#endif
