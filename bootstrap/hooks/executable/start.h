/* The call by which an executable's startup code has main run. */
#ifndef BERTH_HOOKS_EXECUTABLE_START_H
#define BERTH_HOOKS_EXECUTABLE_START_H

#include "image/hook.h"

extern const struct hook start_hooks[];

#endif
