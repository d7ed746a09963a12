/* The call by which an executable's startup code has main run. */
#ifndef BERTH_HOOKS_EXECUTABLE_START_H
#define BERTH_HOOKS_EXECUTABLE_START_H

#include "image/hook.h"

hook_family start_hooks;

#endif
