/* The hook for __libc_start_main, which an executable's startup code calls to have main run. */
#ifndef BERTH_HOOKS_EXECUTABLE_START_H
#define BERTH_HOOKS_EXECUTABLE_START_H

#include "image/hook.h"

hook_family start_hooks;

#endif
