/* Hooks for the calls that set a signal's action in an ordinary context, so that an unload can take
 * the action back. */
#ifndef BERTH_SIGNALS_ACTION_HOOKS_H
#define BERTH_SIGNALS_ACTION_HOOKS_H

#include "image/hook.h"

hook_family signal_hooks;

#endif
