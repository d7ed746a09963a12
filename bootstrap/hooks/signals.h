/* The calls that set a signal's action. */
#ifndef BERTH_HOOKS_SIGNALS_H
#define BERTH_HOOKS_SIGNALS_H

#include "image/hook.h"

hook_family signal_hooks;

#endif
