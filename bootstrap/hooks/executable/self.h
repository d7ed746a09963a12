/* What an executable would learn of itself in a process of its own: its file at /proc/self/exe,
 * and its auxiliary vector. */
#ifndef BERTH_HOOKS_EXECUTABLE_SELF_H
#define BERTH_HOOKS_EXECUTABLE_SELF_H

#include "image/hook.h"

hook_family auxiliary_hooks;
/* A contained context's table of system calls does this for it. */
hook_family self_hooks;

#endif
