/* Small blocks. Those of one size class are cut from slabs, and move between these and the threads'
 * caches in batches, under the heap's lock. */
#ifndef BERTH_CONTAIN_HEAP_SLABS_H
#define BERTH_CONTAIN_HEAP_SLABS_H

#include "arena.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LARGEST_SMALL = 32 << 10
};

struct size_class {
    uint32_t size;
    uint32_t inverse; /* multiplying by it and dropping 32 bits divides by the size */
};

extern const struct size_class size_classes[SIZE_CLASSES];

/* Steps of 16 bytes up to 128, and from there four for each doubling. */
static inline unsigned class_of(size_t size) {
    if (size <= 128)
        return (unsigned)(size - (size != 0)) / 16;
    unsigned power = 63 - (unsigned)__builtin_clzll(size - 1);
    return 4 * power - 24 + (unsigned)((size - 1) >> (power - 2));
}

static inline uintptr_t check_of(const struct free_block *block) {
    return (uintptr_t)block ^ (uintptr_t)block->next ^ 0x9e3779b97f4a7c15U;
}

static inline void block_push(struct free_block **list, struct free_block *block) {
    block->next = *list;
    block->check = check_of(block);
    *list = block;
}

/* NULL if the first has been written to since it was freed. The list may not be empty. */
static inline struct free_block *block_pop(struct free_block **list) {
    struct free_block *block = *list;
    if (block->check != check_of(block))
        return NULL;
    *list = block->next;
    block->check = 0;
    return block;
}

#define WRITTEN_AFTER_FREE "its heap is damaged: a free block was overwritten"

/* How many blocks a thread keeps at hand. */
long shelf_capacity(unsigned class);
/* Puts some blocks on an empty shelf. False if there is no memory, or the heap is damaged. */
bool shelf_fill(struct heap *heap, struct shelf *shelf, unsigned class);
/* Gives blocks back to their slabs until the shelf has that much room. */
void shelf_drain(struct heap *heap, struct shelf *shelf, long room);

#endif
