/* Hooks for the exec family, which would otherwise replace the host. */
#ifndef BERTH_HOOKS_EXEC_H
#define BERTH_HOOKS_EXEC_H

#include "image/hook.h"

hook_family exec_hooks;

#endif
