/* What the files of the system loader share: access to ld.so's cache of library paths. */
#ifndef BERTH_SYSTEM_LOADER_H
#define BERTH_SYSTEM_LOADER_H

#include <stdatomic.h>
#include <stddef.h>
#include <sys/stat.h>

#define LD_CACHE_FILE "/etc/ld.so.cache"

/* ld_cache.c. The best entry for a name in the bytes of an ld.so.cache, or NULL. It points into
 * the bytes, which are not trusted. */
const char *ld_cache_find(const void *bytes, size_t size, const char *name,
                          const char *const *hwcaps);

/* cache_file.c */
struct cache_file {
    void *bytes;
    struct stat status;
};
typedef _Atomic(struct cache_file *) cache_slot;
/* The system's cache as it is now; or NULL, with errno. */
struct cache_file *cache_file_take(cache_slot *slot);
/* Keeps the mapping in the slot for the next request. NULL empties the slot. */
void cache_file_put(cache_slot *slot, struct cache_file *file);

#endif
