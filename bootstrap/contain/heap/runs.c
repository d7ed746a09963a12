/* Free runs are joined with their neighbours at once, and kept in bins by their length. */
#include "runs.h"

#include "arena.h"
#include "budget.h"
#include "machine.h"
#include "regions.h"

#include <sys/mman.h>

enum {
    FIRST_REGION = 256 << 10,
    LARGEST_REGION = 64 << 20,
    MOST_IDLE = 64 << 20,
    EXACT_BINS = 32 /* beyond them there are four for each doubling */
};

/* At a region's start, before its units. */
struct region_header {
    char *untouched; /* from here on the memory is still zero */
};

static unsigned bin_of(size_t count) {
    if (count < EXACT_BINS)
        return (unsigned)count;
    unsigned power = 63 - (unsigned)__builtin_clzll(count);
    unsigned bin = EXACT_BINS + 4 * (power - 5) + (unsigned)(count >> (power - 2) & 3);
    return bin < RUN_BINS ? bin : RUN_BINS - 1;
}

static void shelve(struct arena *arena, struct unit *run, char *start, size_t count) {
    run[count - 1].kind = run->kind = UNIT_FREE;
    run[count - 1].count = run->count = (uint32_t)count;
    run->start = start;
    LIST_INSERT_HEAD(&arena->bins[bin_of(count)], run, link);
    arena->filled_bins |= (uint64_t)1 << bin_of(count);
}

static void unshelve(struct arena *arena, struct unit *run) {
    LIST_REMOVE(run, link);
    if (LIST_EMPTY(&arena->bins[bin_of(run->count)]))
        arena->filled_bins &= ~((uint64_t)1 << bin_of(run->count));
    run[run->count - 1].kind = run->kind = UNIT_INSIDE;
}

/* There is one unit more than the region has, so that its last run has a neighbour to look at. */
static size_t header_size(size_t size) {
    return sizeof(struct region_header) + (size / UNIT + 1) * sizeof(struct unit);
}

static bool add_region(struct heap *heap, size_t size) {
    struct region *region = region_new(heap, size, GRANULE);
    if (!region)
        return false;
    size_t taken = header_size(size);
    region->units = (struct unit *)(region->start + sizeof(struct region_header));
    LIST_INSERT_HEAD(&heap->regions, region, link);
    if (!heap->arena) {
        heap->arena = (struct arena *)(region->start + taken);
        taken += sizeof(struct arena);
    }
    size_t first = (taken + PAGE_BYTES + UNIT - 1) / UNIT; /* a page's distance from any block */
    heap->arena->size += size;
    shelve(heap->arena, &region->units[first], region->start + first * UNIT, size / UNIT - first);
    return true;
}

bool runs_begin(struct heap *heap) {
    return add_region(heap, FIRST_REGION);
}

/* Each region is as large as all before it, unless the address space is short. */
static bool grow(struct heap *heap, size_t count) {
    size_t least = (count * UNIT + header_size(2 * count * UNIT) + 2 * (size_t)UNIT + GRANULE) &
                   -(size_t)GRANULE;
    size_t usual = heap->arena->size < LARGEST_REGION ? heap->arena->size : LARGEST_REGION;
    return (usual > 2 * least && add_region(heap, usual)) || add_region(heap, 2 * least) ||
           add_region(heap, least);
}

static struct unit *find_run(const struct arena *arena, size_t count) {
    unsigned bin = bin_of(count);
    struct unit *run = LIST_FIRST(&arena->bins[bin]);
    for (unsigned tries = 0; run && tries < 8; run = LIST_NEXT(run, link), tries++)
        if (run->count >= count)
            return run;
    uint64_t larger = arena->filled_bins & (~(uint64_t)1 << bin);
    return larger ? LIST_FIRST(&arena->bins[__builtin_ctzll(larger)]) : NULL;
}

/* Takes the first units of a free run. True if they have never been used. */
static bool cut(struct heap *heap, struct unit *run, size_t count) {
    struct arena *arena = heap->arena;
    struct region_header *header = (struct region_header *)region_at(run->start)->start;
    char *end = run->start + count * UNIT;
    bool is_zero = run->start >= header->untouched;
    unshelve(arena, run);
    if (run->count > count)
        shelve(arena, run + count, end, run->count - count);
    header->untouched = end > header->untouched ? end : header->untouched;
    arena->idle -= is_zero ? 0 : arena->idle < count * UNIT ? arena->idle : count * UNIT;
    budget_note_peak(&heap->budget);
    return is_zero;
}

struct unit *run_take(struct heap *heap, size_t count, bool *is_zero) {
    if (!budget_take(&heap->budget, count * UNIT))
        return NULL;
    struct unit *run = find_run(heap->arena, count);
    if (!run && !(grow(heap, count) && (run = find_run(heap->arena, count)))) {
        budget_give(&heap->budget, count * UNIT);
        return NULL;
    }
    *is_zero = cut(heap, run, count);
    run->kind = UNIT_LARGE;
    run->count = (uint32_t)count;
    return run;
}

/* Memory that is freed is soon wanted again, so the kernel gets it only once there is much. */
static void release_idle(struct heap *heap) {
    struct arena *arena = heap->arena;
    size_t quarter = heap->budget.limit / 4;
    if (arena->idle <= (quarter && quarter < MOST_IDLE ? quarter : MOST_IDLE))
        return;
    for (unsigned bin = 4; bin < RUN_BINS; bin++) {
        const struct unit *run = NULL;
        LIST_FOREACH (run, &arena->bins[bin], link)
            madvise(run->start, (size_t)run->count * UNIT, MADV_DONTNEED);
    }
    arena->idle = 0;
}

void run_give(struct heap *heap, struct unit *run) {
    size_t count = run->count;
    budget_give(&heap->budget, count * UNIT);
    heap->arena->idle += count * UNIT;
    run->kind = UNIT_INSIDE;
    if (run[count].kind == UNIT_FREE) {
        unshelve(heap->arena, run + count);
        count += run[count].count;
    }
    if (run[-1].kind == UNIT_FREE) {
        run -= run[-1].count;
        unshelve(heap->arena, run);
        count += run->count;
    }
    shelve(heap->arena, run, run->start, count);
    release_idle(heap);
}

bool run_resize(struct heap *heap, struct unit *run, size_t count) {
    size_t before = run->count;
    struct unit *next = run + before;
    if (count > before && (next->kind != UNIT_FREE || next->count < count - before ||
                           !budget_take(&heap->budget, (count - before) * UNIT)))
        return false;
    run->count = (uint32_t)count;
    if (count > before) {
        cut(heap, next, count - before);
    } else if (count < before) {
        run[count].start = run->start + count * UNIT;
        run[count].count = (uint32_t)(before - count);
        run_give(heap, run + count);
    }
    return true;
}
