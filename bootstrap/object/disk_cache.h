/* Small entries in the user's cache. A kind of entry has a fixed number of places, so it needs no
 * pruning. An entry ends with a hash, which shows one that is half written, so it needs no lock. */
#ifndef BERTH_OBJECT_DISK_CACHE_H
#define BERTH_OBJECT_DISK_CACHE_H

#include "user_cache.h"

#include <stddef.h>
#include <stdint.h>

struct disk_entry {
    const char *kind; /* its folder */
    unsigned place;
    uint64_t key; /* an entry serves only this key, and this release */
};

/* NULL if there is none. The caller frees the bytes. */
void *disk_cache_read(struct disk_entry entry, size_t *size);
/* It may do nothing. */
void disk_cache_write(struct disk_entry entry, const void *bytes, size_t size);

#endif
