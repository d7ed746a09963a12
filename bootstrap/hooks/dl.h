/* dlopen and its kin, inside a context. */
#ifndef BERTH_HOOKS_DL_H
#define BERTH_HOOKS_DL_H

#include "image/hook.h"

hook_family dl_hooks;

#endif
