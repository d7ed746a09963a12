/* Hooks for an ordinary context's timers and alarms, which would otherwise call into the context,
 * or signal the host, after the context has gone. */
#ifndef BERTH_SIGNALS_TIMER_HOOKS_H
#define BERTH_SIGNALS_TIMER_HOOKS_H

#include "context/resource.h"
#include "image/hook.h"

hook_family timer_hooks;
extern const struct resource timer_resource;

#endif
