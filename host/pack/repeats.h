/* Finds files with equal bytes, so that a pack stores those once. */
#ifndef BERTH_HOST_PACK_REPEATS_H
#define BERTH_HOST_PACK_REPEATS_H
#include "pack.h"

#include <stdint.h>

/* The offset in the payload at which an earlier file has the entry's bytes. If none has, they are
 * remembered to be at `at`, and that is the result. */
uint64_t repeats_find(const struct pack *pack, const struct pack_entry *entry, uint64_t at);

#endif
