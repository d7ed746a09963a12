/* Working out all that a pack has, and how it starts. */
#ifndef BERTH_PACK_GATHER_H
#define BERTH_PACK_GATHER_H

#include "pack.h"

void gather(struct pack *pack);

#endif
