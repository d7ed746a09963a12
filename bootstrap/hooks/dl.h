/* Hooks for dlopen and its kin, so that a context's code loads libraries through the loaders into
 * its own context, and finds that context's symbols. */
#ifndef BERTH_HOOKS_DL_H
#define BERTH_HOOKS_DL_H

#include "image/hook.h"

hook_family dl_hooks;

#endif
