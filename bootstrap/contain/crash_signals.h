/* The handler of faults and aborts. It gives each to the context's own handler, to the context's
 * stop, or to the host's action. */
#ifndef BERTH_CONTAIN_CRASH_SIGNALS_H
#define BERTH_CONTAIN_CRASH_SIGNALS_H

/* Puts it over the host's actions, or over those that the host has set since. */
void crashes_catch(void);

#endif
