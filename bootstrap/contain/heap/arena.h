/* A heap's own records. They lie at the starts of its regions, apart from the blocks, so that a
 * checkpoint takes them along like any other memory. An unload reads none of them. */
#ifndef BERTH_CONTAIN_HEAP_ARENA_H
#define BERTH_CONTAIN_HEAP_ARENA_H

#include "budget.h"
#include "regions.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

enum {
    UNIT_BITS = 14,
    UNIT = 1 << UNIT_BITS, /* regions are handed out in runs of units */
    RUN_BINS = 64,
    SIZE_CLASSES = 40,
    CACHE_BUCKETS = 16
};

enum unit_kind {
    UNIT_INSIDE, /* a run, or the region's records */
    UNIT_FREE,   /* the first or last of a free run */
    UNIT_LARGE,  /* the first of a run that is one block */
    UNIT_SLAB    /* plus the size class, in all units of a run of small blocks */
};

/* A small block while it is free. `check` shows a second free, and a write after the first. */
struct free_block {
    struct free_block *next;
    uintptr_t check;
};

struct unit {
    uint8_t kind;
    uint8_t back;   /* how far the slab's first unit lies before it */
    uint32_t count; /* of the run's units */
    /* In the first unit of a run. */
    char *start;
    LIST_ENTRY(unit) link; /* among the free runs of its size, or its class's slabs with room */
    /* In the first unit of a slab. */
    struct free_block *free;
    _Atomic uint32_t carved; /* the blocks that have ever been handed out */
    uint32_t live;
};

LIST_HEAD(unit_list, unit);

/* The small blocks that one thread has at hand. */
struct cache {
    struct shelf {
        struct free_block *first;
        long room;
    } shelves[SIZE_CLASSES];
    const void *thread;
    struct cache *next;
};

struct arena {
    uint64_t filled_bins;
    struct unit_list bins[RUN_BINS];
    struct unit_list slabs[SIZE_CLASSES];
    size_t size; /* of all its regions */
    size_t idle; /* free, and not yet given back to the kernel */
    struct cache *caches[CACHE_BUCKETS];
    struct cache first_cache;
};

/* In the host's memory. A zeroed one is empty, and can be used once it has `fault`. */
struct heap {
    _Atomic uint64_t serial; /* changes whenever threads must look their caches up anew */
    struct arena *arena;
    atomic_bool is_locked;
    LIST_HEAD(, region) regions;
    struct budget budget;
    /* Told of a misuse or of damage, with the lock released. If it returns, the call does nothing.
     */
    void (*fault)(struct heap *heap, const char *what, const void *address);
    atomic_bool is_damaged; /* its records are no longer read */
};

static inline struct unit *unit_at(const struct region *region, const void *address) {
    return &region->units[(size_t)((const char *)address - region->start) >> UNIT_BITS];
}

#endif
