/* The input is a list of calls to two heaps, the second of which has a limit. */
#include "contain/heap/heap.h"
#include "fuzz.h"

enum {
    SLOTS = 32,
    LIMIT = 1 << 20,
    MARKED = 256 /* bytes at each end of a block */
};

struct slot {
    unsigned char *block;
    size_t size;
    unsigned char fill;
};

static unsigned faults;

static void count_fault(struct heap *heap, const char *what, const void *address) {
    faults += heap && what && address;
}

static void mark(const struct slot *slot) {
    size_t size = slot->size < MARKED ? slot->size : MARKED;
    memset(slot->block, slot->fill, size);
    memset(slot->block + slot->size - size, slot->fill, size);
}

static void check_marks(const struct slot *slot, bool at_end_too) {
    for (size_t i = 0; i < slot->size && i < MARKED; i++)
        require(slot->block[i] == slot->fill &&
                (!at_end_too || slot->block[slot->size - 1 - i] == slot->fill));
}

static void release(struct slot *slot) {
    if (slot->block)
        heap_free(region_at(slot->block), slot->block);
    *slot = (struct slot){0};
}

static void *obtain(struct heap *heap, struct slot *slot, uint8_t way, size_t size) {
    size_t alignment = 16UL << way / 4 % 16;
    unsigned char *block = NULL;
    if (slot->block)
        return heap_reallocate(region_at(slot->block), slot->block, size);
    if (way % 4 == 1)
        require((uintptr_t)(block = heap_allocate_aligned(heap, alignment, size)) % alignment == 0);
    else if (way % 4 == 2 && (block = heap_allocate_zeroed(heap, size)))
        require(!block[0] && !block[size / 2] && !block[size - 1]);
    else
        block = heap_allocate(heap, size);
    return block;
}

static void take_step(struct heap *heaps, struct slot *slots, const uint8_t step[4]) {
    struct slot *slot = &slots[step[0] % SLOTS];
    size_t size = ((size_t)step[2] << step[3] % 16) + 1;
    check_marks(slot, true);
    if (step[1] % 4 == 0) {
        release(slot);
        return;
    }
    unsigned char *block = obtain(&heaps[step[0] >> 7], slot, step[1], size);
    if (!block)
        return;
    check_marks(&(struct slot){block, size < slot->size ? size : slot->size, slot->fill}, false);
    *slot = (struct slot){block, heap_block_size(region_at(block), block), step[0] | 1};
    require(slot->size >= size);
    mark(slot);
    count_accepted();
}

/* Freeing anything but the start of a block in use must be noticed. */
static void misuse(struct slot *slot, bool twice) {
    unsigned char *address = slot->block + (twice ? 0 : 8);
    if (twice)
        release(slot);
    if (region_at(address)) {
        heap_free(region_at(address), address);
        require(faults == 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct heap heaps[] = {{.fault = count_fault},
                                  {.fault = count_fault, .budget.limit = LIMIT}};
    struct slot slots[SLOTS] = {0};
    faults = 0;
    for (size_t at = 0; at + 4 <= size; at += 4)
        take_step(heaps, slots, data + at);
    require(faults == 0 && heaps[1].budget.peak <= LIMIT);
    if (size && slots[data[size - 1] % SLOTS].block)
        misuse(&slots[data[size - 1] % SLOTS], data[size - 1] >> 7);
    heap_clear(&heaps[0]);
    heap_clear(&heaps[1]);
    return 0;
}
