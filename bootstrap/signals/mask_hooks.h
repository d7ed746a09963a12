/* Signal masks. A thread that berth may have to stop never really blocks the signal for that, nor
 * in a contained context those of a crash. */
#ifndef BERTH_SIGNALS_MASK_HOOKS_H
#define BERTH_SIGNALS_MASK_HOOKS_H

#include "image/hook.h"

hook_family signal_mask_hooks;

#endif
