/* Small entries in the user's cache folder. Each kind of entry has a fixed number of places, so the
 * cache needs no pruning. An entry ends with a hash, which reveals one that is half written, so the
 * cache needs no lock. */
#ifndef BERTH_OBJECT_DISK_CACHE_H
#define BERTH_OBJECT_DISK_CACHE_H

#include "user_cache.h"

#include <stddef.h>
#include <stdint.h>

struct disk_entry {
    const char *kind; /* the name of the folder for entries of this kind */
    unsigned place;
    uint64_t key; /* an entry serves only this key, and this release */
};

/* NULL if there is no valid entry for that key. The caller frees the bytes. */
void *disk_cache_read(struct disk_entry entry, size_t *size);
/* Replaces whatever is in the entry's place. A failure is not reported. */
void disk_cache_write(struct disk_entry entry, const void *bytes, size_t size);

#endif
