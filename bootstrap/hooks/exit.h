/* exit() and its kin, and the calls that register exit handlers. */
#ifndef BERTH_HOOKS_EXIT_H
#define BERTH_HOOKS_EXIT_H

#include "image/hook.h"

extern const struct hook exit_hooks[];

#endif
