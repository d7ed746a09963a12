/* Warns of what is packed as asked, but is likely to fail where the pack runs. */
#ifndef BERTH_PACK_ADVICE_H
#define BERTH_PACK_ADVICE_H

#include "starts.h"

void give_advice(struct pack *pack, const struct starts *starts);

#endif
