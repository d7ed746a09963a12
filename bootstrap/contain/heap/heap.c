/* A small block comes from the thread's cache without a lock, a large one is a run, and a huge one
 * is a region. */
#include "heap.h"

#include "arch/pages.h"
#include "arena.h"
#include "base/macros.h"
#include "base/thread_end.h"
#include "budget.h"
#include "contain/stop/visitors.h"
#include "heap_lock.h"
#include "regions.h"
#include "runs.h"
#include "slabs.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* The cache that this thread has used last. No heap has the serial number 0 once it has a cache. */
static THREAD_LOCAL struct {
    uint64_t serial;
    struct cache *cache;
} latest = {UINT64_MAX, NULL};

void heap_forget_caches(struct heap *heap) {
    static _Atomic uint64_t serials;
    heap->serial = ++serials;
}

/* The first lies in the arena, and each other in a unit that no block's overflow will soon reach.
 */
static struct cache *new_cache(struct heap *heap) {
    bool is_zero = false;
    struct cache *cache = &heap->arena->first_cache;
    if (cache->thread) {
        const struct unit *run = run_take(heap, 1, &is_zero);
        if (!run)
            return NULL;
        cache = (struct cache *)(run->start + UNIT) - 1;
    }
    for (unsigned class = 0; class < SIZE_CLASSES; class ++)
        cache->shelves[class] = (struct shelf){NULL, shelf_capacity(class)};
    return cache;
}

static void forget_cache(void) {
    latest.serial = UINT64_MAX;
}

/* A thread's record passes to a later thread when it ends, and its caches with it. */
static OUT_OF_LINE struct cache *find_cache(struct heap *heap) {
    static const struct thread_end forgetting = {THREAD_END_MEMORY, forget_cache};
    const struct visitor *thread = visitor_self();
    at_thread_end(&forgetting);
    if (!thread || !heap_lock(heap))
        return NULL;
    struct cache **bucket = &heap->arena->caches[thread->number % CACHE_BUCKETS];
    struct cache *cache = *bucket;
    while (cache && cache->thread != thread)
        cache = cache->next;
    if (!cache && (cache = new_cache(heap))) {
        cache->thread = thread;
        cache->next = *bucket;
        *bucket = cache;
    }
    if (!heap->serial)
        heap_forget_caches(heap);
    latest.serial = cache ? heap->serial : UINT64_MAX;
    latest.cache = cache;
    heap_unlock(heap);
    return cache;
}

static inline bool has_cache(const struct heap *heap) {
    return latest.serial == atomic_load_explicit(&heap->serial, memory_order_relaxed);
}

/* Blocks at hand keep their slabs, which a heap at its limit needs for other sizes. */
static bool drain_own_cache(struct heap *heap) {
    for (unsigned class = 0; has_cache(heap) && class < SIZE_CLASSES; class ++)
        shelf_drain(heap, &latest.cache->shelves[class], LONG_MAX);
    return has_cache(heap);
}

static void *no_memory(void) {
    errno = ENOMEM;
    return NULL;
}

static OUT_OF_LINE void *allocate_small_slowly(struct heap *heap, unsigned class) {
    struct cache *cache = has_cache(heap) ? latest.cache : find_cache(heap);
    if (!cache)
        return no_memory();
    struct shelf *shelf = &cache->shelves[class];
    if (!shelf->first && !shelf_fill(heap, shelf, class) &&
        !(drain_own_cache(heap) && shelf_fill(heap, shelf, class)))
        return no_memory();
    void *block = block_pop(&shelf->first);
    if (!block) {
        heap_report(heap, WRITTEN_AFTER_FREE, shelf->first);
        return no_memory();
    }
    shelf->room++;
    return block;
}

static inline void *allocate_small(struct heap *heap, unsigned class) {
    if (LIKELY(has_cache(heap))) {
        struct shelf *shelf = &latest.cache->shelves[class];
        void *block = shelf->first ? block_pop(&shelf->first) : NULL;
        if (LIKELY(block)) {
            shelf->room++;
            return block;
        }
    }
    return allocate_small_slowly(heap, class);
}

static char *allocate_huge_locked(struct heap *heap, size_t size, size_t alignment) {
    size_t charged = page_up(size);
    if (!budget_take(&heap->budget, charged))
        return NULL;
    struct region *region = region_new(heap, (size + GRANULE - 1) & -(size_t)GRANULE,
                                       alignment > GRANULE ? alignment : GRANULE);
    if (!region) {
        budget_give(&heap->budget, charged);
        return NULL;
    }
    region->charged = charged;
    LIST_INSERT_HEAD(&heap->regions, region, link);
    budget_note_peak(&heap->budget);
    return region->start;
}

static size_t units_for(size_t size) {
    return (size + UNIT - 1) / UNIT;
}

static void *try_large(struct heap *heap, size_t size, size_t alignment, bool *is_zero) {
    if (!heap_lock(heap))
        return NULL;
    bool is_huge = units_for(size) > LONGEST_RUN || alignment > UNIT;
    const struct unit *run = is_huge ? NULL : run_take(heap, units_for(size), is_zero);
    void *block = is_huge ? allocate_huge_locked(heap, size, alignment) : run ? run->start : NULL;
    *is_zero |= is_huge;
    heap_unlock(heap);
    return block;
}

static OUT_OF_LINE void *allocate_large(struct heap *heap, size_t size, size_t alignment,
                                        bool zeroed) {
    bool is_zero = false;
    if (size > PTRDIFF_MAX / 2 || alignment > PTRDIFF_MAX / 2)
        return no_memory();
    void *block = try_large(heap, size, alignment, &is_zero);
    if (!block && !(drain_own_cache(heap) && (block = try_large(heap, size, alignment, &is_zero))))
        return no_memory();
    return zeroed && !is_zero ? memset(block, 0, size) : block;
}

void *heap_allocate(struct heap *heap, size_t size) {
    return LIKELY(size <= LARGEST_SMALL) ? allocate_small(heap, class_of(size))
                                         : allocate_large(heap, size, 0, false);
}

void *heap_allocate_zeroed(struct heap *heap, size_t size) {
    if (size > LARGEST_SMALL)
        return allocate_large(heap, size, 0, true);
    void *block = allocate_small(heap, class_of(size));
    return block ? memset(block, 0, size) : NULL;
}

/* A slab begins at a unit, so its blocks are aligned to whatever divides both that and their size.
 */
void *heap_allocate_aligned(struct heap *heap, size_t alignment, size_t size) {
    if (size > LARGEST_SMALL || alignment > UNIT)
        return allocate_large(heap, size ? size : 1, alignment, false);
    unsigned class = class_of(size);
    while (size_classes[class].size % alignment)
        class ++;
    return allocate_small(heap, class);
}

static inline bool is_small_block(const struct unit *unit, const void *block) {
    const struct size_class *class = &size_classes[unit->kind - UNIT_SLAB];
    const struct unit *slab = unit - unit->back;
    uint64_t offset = (uint64_t)((const char *)block - slab->start);
    uint64_t index = offset * class->inverse >> 32;
    return index * class->size == offset &&
           index < atomic_load_explicit(&slab->carved, memory_order_relaxed);
}

static inline bool is_free(const struct free_block *block) {
    return block->check == check_of(block);
}

/* 0 unless a block that is in use begins there. */
static size_t size_in_use(const struct region *region, const void *block) {
    if (!region->units)
        return block == region->start ? region->charged : 0;
    const struct unit *unit = unit_at(region, block);
    if (unit->kind >= UNIT_SLAB && unit->kind < UNIT_SLAB + SIZE_CLASSES)
        return is_small_block(unit, block) && !is_free(block)
                   ? size_classes[unit->kind - UNIT_SLAB].size
                   : 0;
    return unit->kind == UNIT_LARGE && block == unit->start ? (size_t)unit->count * UNIT : 0;
}

size_t heap_block_size(struct region *region, const void *block) {
    size_t size = region->heap->is_damaged ? 0 : size_in_use(region, block);
    if (!size)
        heap_report(region->heap, "it freed or resized a block twice, or what is no block", block);
    return size;
}

static void release_huge(struct region *region) {
    region->charged = 0;
    if (region->is_saved)
        return;
    LIST_REMOVE(region, link);
    region_free(region);
}

static void free_large(struct region *region, void *block) {
    struct heap *heap = region->heap;
    if (!heap_lock(heap))
        return;
    if (!heap_block_size(region, block))
        return; /* which has released the lock */
    if (region->units) {
        run_give(heap, unit_at(region, block));
    } else {
        budget_give(&heap->budget, region->charged);
        release_huge(region);
    }
    heap_unlock(heap);
}

/* A thread without memory for a cache has a shelf just for this block. */
static OUT_OF_LINE void free_slowly(struct region *region, void *block) {
    struct heap *heap = region->heap;
    int error = errno;
    if (!region->units || unit_at(region, block)->kind < UNIT_SLAB) {
        free_large(region, block);
    } else if (heap_block_size(region, block)) {
        unsigned class = unit_at(region, block)->kind - (unsigned)UNIT_SLAB;
        struct cache *cache = has_cache(heap) ? latest.cache : find_cache(heap);
        struct shelf *shelf = cache ? &cache->shelves[class] : &(struct shelf){0};
        block_push(&shelf->first, block);
        if (--shelf->room < 0)
            shelf_drain(heap, shelf, shelf_capacity(class) / 2);
    }
    errno = error;
}

void heap_free(struct region *region, void *block) {
    if (LIKELY(region->units && has_cache(region->heap))) {
        const struct unit *unit = unit_at(region, block);
        unsigned class = unit->kind - (unsigned)UNIT_SLAB;
        if (LIKELY(class < SIZE_CLASSES && is_small_block(unit, block) && !is_free(block) &&
                   latest.cache->shelves[class].room > 0)) {
            block_push(&latest.cache->shelves[class].first, block);
            latest.cache->shelves[class].room--;
            return;
        }
    }
    free_slowly(region, block);
}

static bool resize_run(struct region *region, void *block, size_t size) {
    if (!region->units || size <= LARGEST_SMALL || size > (size_t)LONGEST_RUN * UNIT ||
        unit_at(region, block)->kind != UNIT_LARGE || !heap_lock(region->heap))
        return false;
    bool is_resized = run_resize(region->heap, unit_at(region, block), units_for(size));
    heap_unlock(region->heap);
    return is_resized;
}

/* A huge block's pages are moved and not copied, so growing it needs no more than the difference.
 */
static void *move_huge(struct region *region, size_t size) {
    struct heap *heap = region->heap;
    size_t before = region->charged;
    if (!heap_lock(heap))
        return NULL;
    budget_give(&heap->budget, before);
    char *moved = allocate_huge_locked(heap, size, 0);
    size_t kept = before < size ? before : page_up(size);
    /* The old addresses stay mapped, or another thread could be given them before they are freed.
     */
    if (moved && (region->is_saved ||
                  mremap(region->start, kept, kept,
                         MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, moved) == MAP_FAILED))
        memcpy(moved, region->start, kept);
    if (moved)
        release_huge(region);
    else
        heap->budget.used += before;
    heap_unlock(heap);
    return moved ? moved : no_memory();
}

void *heap_reallocate(struct region *region, void *block, size_t size) {
    size_t before = heap_block_size(region, block);
    if (!before || size > PTRDIFF_MAX / 2)
        return no_memory();
    if (resize_run(region, block, size) || (size <= before && (size > before / 2 || before <= 32)))
        return block;
    if (!region->units && units_for(size) > LONGEST_RUN)
        return move_huge(region, size);
    void *moved = heap_allocate(region->heap, size);
    if (!moved)
        return size <= before ? block : NULL;
    memcpy(moved, block, before < size ? before : size);
    heap_free(region, block);
    return moved;
}

void heap_keep_regions(struct heap *heap, bool has_checkpoint) {
    for (struct region *region = LIST_FIRST(&heap->regions), *next; region; region = next) {
        next = LIST_NEXT(region, link);
        region->is_saved = has_checkpoint && !region_is_vacant(region);
        region->saved_charge = region->charged;
        if (region_is_vacant(region))
            release_huge(region);
    }
}

void heap_go_back(struct heap *heap, struct arena *arena, size_t used) {
    for (struct region *region = LIST_FIRST(&heap->regions), *next; region; region = next) {
        next = LIST_NEXT(region, link);
        region->charged = region->saved_charge;
        if (!region->is_saved)
            release_huge(region);
    }
    heap->arena = arena;
    heap->budget.used = used;
    heap->is_damaged = false;
    heap_forget_caches(heap);
}

void heap_clear(struct heap *heap) {
    for (struct region *region = LIST_FIRST(&heap->regions), *next; region; region = next) {
        next = LIST_NEXT(region, link);
        region_free(region);
    }
    *heap = (struct heap){.budget.limit = heap->budget.limit, .fault = heap->fault};
}
