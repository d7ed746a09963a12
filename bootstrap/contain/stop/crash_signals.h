/* The handler of faults and aborts. It gives each to the context's own handler, to the context's
 * stop, or to the host's action. */
#ifndef BERTH_CONTAIN_STOP_CRASH_SIGNALS_H
#define BERTH_CONTAIN_STOP_CRASH_SIGNALS_H

#include <stdbool.h>

/* Puts it over the host's actions, or over those that the host has set since. */
void crashes_catch(void);

/* The same only if the host has replaced the handlers, and true then. */
bool crashes_catch_again(void);
/* Tells the watches of each SIGINT, if the host has a handler for that. */
void interrupts_catch(void);

#endif
