/* The ranges of addresses that heaps have, and finding the one that an address lies in. A region's
 * record is in the host's memory, so no damage to a heap can reach it. */
#ifndef BERTH_CONTAIN_HEAP_REGIONS_H
#define BERTH_CONTAIN_HEAP_REGIONS_H

#include "base/macros.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

enum {
    GRANULE_BITS = 16, /* regions begin and end at multiples of this */
    GRANULE = 1 << GRANULE_BITS,
    LEAF_BITS = 16,
    ADDRESS_BITS = 47
};

struct heap;
struct unit;

struct region {
    struct heap *heap;
    char *start;
    size_t size;
    struct unit *units; /* NULL if the region is one block */
    size_t charged;     /* to the budget, for such a block; 0 once that is free */
    size_t saved_charge;
    bool is_saved;  /* in a checkpoint, so it stays mapped */
    void *reserved; /* it lies between pages that cannot be touched */
    size_t reserved_size;
    LIST_ENTRY(region) link;
};

typedef _Atomic(struct region *) region_leaf[1 << LEAF_BITS];
/* Only regions.c writes it. It is here so that free() can do without a call. */
extern _Atomic(region_leaf *) region_leaves[1 << (ADDRESS_BITS - GRANULE_BITS - LEAF_BITS)];

static inline struct region *region_at(const void *address) {
    uintptr_t granule = (uintptr_t)address >> GRANULE_BITS;
    region_leaf *leaf =
        granule >> LEAF_BITS < COUNT(region_leaves)
            ? atomic_load_explicit(&region_leaves[granule >> LEAF_BITS], memory_order_acquire)
            : NULL;
    return leaf ? atomic_load_explicit(&(*leaf)[granule % COUNT(*leaf)], memory_order_acquire)
                : NULL;
}

static inline bool region_is_vacant(const struct region *region) {
    return !region->units && !region->charged;
}

/* Zeroed memory; or NULL. `size` and `alignment` are multiples of GRANULE. */
struct region *region_new(struct heap *heap, size_t size, size_t alignment);
void region_free(struct region *region);

#endif
