/* Deciding whose a real signal is: a contained context's, or the host's. */
#ifndef BERTH_CONTAIN_STOP_CRASH_SIGNALS_H
#define BERTH_CONTAIN_STOP_CRASH_SIGNALS_H

#include <stdbool.h>

/* Puts catchers over the host's actions for faults, or over those that the host has set since. */
void crashes_catch(void);
/* The same only if the host has replaced them, and true then. */
bool crashes_catch_again(void);

/* Tells the watches of each SIGINT, if the host has a handler for that. */
void interrupts_catch(void);

#endif
