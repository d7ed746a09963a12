/* What an executable would learn of itself in a process of its own: its file at /proc/self/exe,
 * and its auxiliary vector. */
#ifndef BERTH_HOOKS_EXECUTABLE_SELF_H
#define BERTH_HOOKS_EXECUTABLE_SELF_H

#include "image/hook.h"

hook_family self_hooks;

#endif
