/* The calls that set a signal's action. */
#ifndef BERTH_SIGNALS_ACTION_HOOKS_H
#define BERTH_SIGNALS_ACTION_HOOKS_H

#include "image/hook.h"

hook_family signal_hooks;

#endif
