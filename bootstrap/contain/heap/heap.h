/* A contained context's allocator. Any thread may use any heap. Those that fail set errno. */
#ifndef BERTH_CONTAIN_HEAP_HEAP_H
#define BERTH_CONTAIN_HEAP_HEAP_H

#include "arena.h"
#include "regions.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A product that overflows gives a size that no heap has room for. */
static inline size_t product(size_t count, size_t size) {
    return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

void *heap_allocate(struct heap *heap, size_t size);
void *heap_allocate_zeroed(struct heap *heap, size_t size);
/* `alignment` is a power of two. */
void *heap_allocate_aligned(struct heap *heap, size_t alignment, size_t size);

/* For a block in that region. Each tells the heap's owner of one that is not in use. */
void heap_free(struct region *region, void *block);
void *heap_reallocate(struct region *region, void *block, size_t size);
size_t heap_block_size(struct region *region, const void *block);

/* Makes every thread look its cache up anew. */
void heap_forget_caches(struct heap *heap);
/* Says whether its present regions must stay mapped for a checkpoint. */
void heap_keep_regions(struct heap *heap, bool has_checkpoint);
/* Frees the regions that came since. The caller restores the contents of the others. */
void heap_go_back(struct heap *heap, struct arena *arena, size_t used);
/* Gives all its memory back, reading none of it. The heap is then as new, and keeps its limit. */
void heap_clear(struct heap *heap);

#endif
