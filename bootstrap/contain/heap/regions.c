#include "regions.h"

#include "arena.h"
#include "base/macros.h"
#include "machine.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

LARGE _Atomic(region_leaf *) region_leaves[1 << (ADDRESS_BITS - GRANULE_BITS - LEAF_BITS)];

static region_leaf *leaf_for(uintptr_t granule) {
    _Atomic(region_leaf *) *place = &region_leaves[granule >> LEAF_BITS];
    if (*place)
        return *place;
    region_leaf *leaf = mmap(NULL, sizeof *leaf, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (leaf != MAP_FAILED && !atomic_compare_exchange_strong(place, &(region_leaf *){NULL}, leaf))
        munmap(leaf, sizeof *leaf);
    return *place;
}

static bool enter_in_map(const struct region *region, struct region *value) {
    uintptr_t first = (uintptr_t)region->start >> GRANULE_BITS;
    for (uintptr_t granule = first; granule < first + region->size / GRANULE; granule++) {
        region_leaf *leaf = leaf_for(granule);
        if (!leaf)
            return false;
        atomic_store_explicit(&(*leaf)[granule % COUNT(*leaf)], value, memory_order_release);
    }
    return true;
}

/* The pages around it make an overflow fault before it reaches anybody else's memory. */
struct region *region_new(struct heap *heap, size_t size, size_t alignment) {
    size_t whole = size + alignment + PAGE_BYTES;
    struct region *region = whole > size ? malloc(sizeof *region) : NULL;
    char *reserved =
        region ? mmap(NULL, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (reserved == MAP_FAILED) {
        free(region);
        return NULL;
    }
    char *start = (char *)(((uintptr_t)reserved + alignment) & -alignment);
    *region = (struct region){heap, start, size, .reserved = reserved, .reserved_size = whole};
    if (mprotect(start, size, PROT_READ | PROT_WRITE) == 0 && enter_in_map(region, region))
        return region;
    region_free(region);
    return NULL;
}

void region_free(struct region *region) {
    enter_in_map(region, NULL);
    munmap(region->reserved, region->reserved_size);
    free(region);
}
