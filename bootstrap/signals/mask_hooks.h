/* Signal masks in an ordinary context. Its own threads never block the signal that stops them. */
#ifndef BERTH_SIGNALS_MASK_HOOKS_H
#define BERTH_SIGNALS_MASK_HOOKS_H

#include "image/hook.h"

hook_family signal_mask_hooks;

#endif
