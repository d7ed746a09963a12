/* Signal masks. A thread that berth may have to stop never really blocks the signal for that, nor
 * in a contained context those of a crash. */
#ifndef BERTH_HOOKS_SIGNAL_MASKS_H
#define BERTH_HOOKS_SIGNAL_MASKS_H

#include "image/hook.h"

hook_family signal_mask_hooks;

#endif
