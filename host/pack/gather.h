/* Works out everything that a pack holds and how it starts. It writes nothing. */
#ifndef BERTH_PACK_GATHER_H
#define BERTH_PACK_GATHER_H

#include "pack.h"

void gather(struct pack *pack);

#endif
