/* Hooks for exit() and its kin, which end a run or a guarded call and not the host, and for the
 * calls that register exit handlers. */
#ifndef BERTH_HOOKS_EXIT_H
#define BERTH_HOOKS_EXIT_H

#include "image/hook.h"

hook_family exit_hooks;
/* Those that a contained context does without. */
hook_family ordinary_exit_hooks;

#endif
