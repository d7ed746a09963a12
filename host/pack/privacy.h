/* Packing never widens who can read a file. A pack that has a file which not everybody may read is
 * itself for its owner only. */
#ifndef BERTH_PACK_PRIVACY_H
#define BERTH_PACK_PRIVACY_H

#include "pack.h"

/* Sets `is_private`, and tells the user which files are the reason. */
void judge_privacy(struct pack *pack);

#endif
