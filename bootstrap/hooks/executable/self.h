/* Hooks that tell an executable in a context what it would learn of itself in a process of its own:
 * its file at /proc/self/exe, and its auxiliary vector. */
#ifndef BERTH_HOOKS_EXECUTABLE_SELF_H
#define BERTH_HOOKS_EXECUTABLE_SELF_H

#include "image/hook.h"

hook_family auxiliary_hooks;
/* The calls that take a path. They are for ordinary contexts: a contained one redirects
 * /proc/self/exe in its table of system calls. */
hook_family self_hooks;

#endif
