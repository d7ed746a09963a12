/* The time zone, which a new process would read for itself. */
#ifndef BERTH_HOOKS_EXECUTABLE_TIME_ZONE_H
#define BERTH_HOOKS_EXECUTABLE_TIME_ZONE_H

#include "image/hook.h"

hook_family time_zone_hooks;

/* Has the next executable read it anew. */
void time_zone_forget(void);

#endif
