#include "slabs.h"

#include "arena.h"
#include "heap_lock.h"
#include "machine.h"
#include "regions.h"
#include "runs.h"

#include <stdatomic.h>

#define CLASS(size)                                                                                \
    { (size), (uint32_t)(UINT32_MAX / (size) + 1) }
#define DOUBLING(from)                                                                             \
    CLASS((from)*5 / 4), CLASS((from)*6 / 4), CLASS((from)*7 / 4), CLASS((from)*2)

const struct size_class size_classes[SIZE_CLASSES] = {
    CLASS(16),      CLASS(32),      CLASS(48),      CLASS(64),      DOUBLING(64),
    DOUBLING(128),  DOUBLING(256),  DOUBLING(512),  DOUBLING(1024), DOUBLING(2048),
    DOUBLING(4096), DOUBLING(8192), DOUBLING(16384)};

long shelf_capacity(unsigned class) {
    enum {
        BYTES = 64 << 10,
        MOST = 256,
        LEAST = 4
    };
    long count = BYTES / size_classes[class].size;
    return count > MOST ? MOST : count < LEAST ? LEAST : count;
}

static uint32_t capacity_of(const struct unit *slab) {
    return slab->count * UNIT / size_classes[slab->kind - UNIT_SLAB].size;
}

/* It is long enough that at most an eighth of it is left over. */
static struct unit *new_slab(struct heap *heap, unsigned class) {
    size_t size = size_classes[class].size;
    size_t count = (size + UNIT - 1) / UNIT;
    bool is_zero = false;
    while (count * UNIT % size > count * UNIT / 8)
        count++;
    struct unit *slab = run_take(heap, count, &is_zero);
    if (!slab)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        slab[i].kind = (uint8_t)(UNIT_SLAB + class);
        slab[i].back = (uint8_t)i;
    }
    slab->free = NULL;
    slab->live = 0;
    atomic_store_explicit(&slab->carved, 0, memory_order_relaxed);
    LIST_INSERT_HEAD(&heap->arena->slabs[class], slab, link);
    return slab;
}

/* New blocks are cut a page at a time, so that a small heap touches few, and are handed out in the
 * order of their addresses. */
static long carve(struct unit *slab, struct shelf *shelf, size_t size) {
    uint32_t first = atomic_load_explicit(&slab->carved, memory_order_relaxed);
    uint32_t count = size < PAGE_BYTES ? (uint32_t)(PAGE_BYTES / size) : 1;
    count = count < capacity_of(slab) - first ? count : capacity_of(slab) - first;
    atomic_store_explicit(&slab->carved, first + count, memory_order_relaxed);
    for (uint32_t i = count; i--;)
        block_push(&shelf->first, (struct free_block *)(slab->start + (first + i) * size));
    return count;
}

/* A slab's free blocks move as one list, which the shelf checks as it hands them out. */
bool shelf_fill(struct heap *heap, struct shelf *shelf, unsigned class) {
    if (!heap_lock(heap))
        return false;
    struct unit *slab = LIST_FIRST(&heap->arena->slabs[class]);
    if (!slab && !(slab = new_slab(heap, class))) {
        heap_unlock(heap);
        return false;
    }
    long count = slab->carved - slab->live;
    shelf->first = slab->free;
    slab->free = NULL;
    count = count ? count : carve(slab, shelf, size_classes[class].size);
    shelf->room = shelf_capacity(class) - count;
    slab->live += (uint32_t)count;
    if (slab->live == capacity_of(slab))
        LIST_REMOVE(slab, link);
    heap_unlock(heap);
    return true;
}

static void give_block(struct heap *heap, struct free_block *block) {
    struct unit *slab = unit_at(region_at(block), block);
    slab -= slab->back;
    if (slab->live-- == capacity_of(slab))
        LIST_INSERT_HEAD(&heap->arena->slabs[slab->kind - UNIT_SLAB], slab, link);
    block_push(&slab->free, block);
    if (slab->live)
        return;
    LIST_REMOVE(slab, link);
    for (uint32_t i = 0; i < slab->count; i++)
        slab[i].kind = UNIT_INSIDE;
    run_give(heap, slab);
}

void shelf_drain(struct heap *heap, struct shelf *shelf, long room) {
    if (!shelf->first || !heap_lock(heap))
        return;
    for (; shelf->first && shelf->room < room; shelf->room++) {
        struct free_block *block = block_pop(&shelf->first);
        if (!block) {
            heap_report(heap, WRITTEN_AFTER_FREE, shelf->first);
            return;
        }
        give_block(heap, block);
    }
    heap_unlock(heap);
}
