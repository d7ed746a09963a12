/* exit() and its kin, and the calls that register exit handlers. */
#ifndef BERTH_HOOKS_EXIT_H
#define BERTH_HOOKS_EXIT_H

#include "image/hook.h"

hook_family exit_hooks;
hook_family ordinary_exit_hooks;

#endif
