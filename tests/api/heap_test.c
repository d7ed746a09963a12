/* Threads pass blocks around between heaps at random. The model of a block is its size and the
 * byte that fills it, so two that overlap, or one that moves badly, show. */
#include "../fixtures/contained/allocator.h"
#include "contained.h"

#include <stdlib.h>
#include <string.h>

enum {
    HEAPS = 3,
    THREADS = 4,
    SLOTS = 2000,
    STEPS = 60000
};

static const struct allocator *allocators[HEAPS];
static struct slot {
    pthread_mutex_t mutex;
    unsigned char *block;
    size_t size;
    unsigned char fill;
} slots[SLOTS];

static bool is_filled(const unsigned char *block, size_t size, unsigned char fill) {
    return size == 0 || (block[0] == fill && memcmp(block, block + 1, size - 1) == 0);
}

static size_t random_size(unsigned *seed) {
    int most_bits = rand_r(seed) % 500 ? (rand_r(seed) % 10 ? 10 : 17) : 23;
    return 1 + (size_t)rand_r(seed) % (2UL << rand_r(seed) % most_bits);
}

static bool make_block(struct slot *slot, const struct allocator *heap, size_t size,
                       unsigned *seed) {
    int way = rand_r(seed) % 4;
    size_t alignment = way == 0 ? 16UL << rand_r(seed) % 14 : 16;
    size_t kept = slot->size < size ? slot->size : size;
    slot->block = slot->block ? heap->reallocate(slot->block, size)
                  : way == 0  ? heap->allocate_aligned(alignment, size)
                  : way == 1  ? heap->allocate_zeroed(size, 1)
                              : heap->allocate(size);
    if (!slot->block || (uintptr_t)slot->block % (kept ? 16 : alignment))
        return false;
    return kept ? is_filled(slot->block, kept, slot->fill)
                : way != 1 || is_filled(slot->block, size, 0);
}

static bool take_step(struct slot *slot, unsigned *seed) {
    const struct allocator *heap = allocators[rand_r(seed) % HEAPS];
    size_t size = random_size(seed);
    if (!is_filled(slot->block, slot->size, slot->fill))
        return false;
    if (slot->block && rand_r(seed) % 3) {
        heap->release(slot->block);
        slot->block = NULL;
        slot->size = 0;
        return true;
    }
    if (!make_block(slot, heap, size, seed))
        return false;
    slot->size = heap->size_of(slot->block);
    memset(slot->block, slot->fill = (unsigned char)rand_r(seed), slot->size);
    return slot->size >= size;
}

static void *take_steps(void *seed) {
    bool holds = true;
    for (int i = 0; holds && i < STEPS; i++) {
        struct slot *slot = &slots[rand_r(seed) % SLOTS];
        pthread_mutex_lock(&slot->mutex);
        holds = take_step(slot, seed);
        pthread_mutex_unlock(&slot->mutex);
    }
    return holds ? seed : NULL;
}

TEST(blocks_keep_their_bytes_across_threads_and_heaps) {
    berth_context *contexts[HEAPS];
    pthread_t threads[THREADS];
    unsigned seeds[THREADS] = {1, 2, 3, 4};
    for (int i = 0; i < HEAPS; i++) {
        contexts[i] = contained_with(fixture("contained/allocator.so"), 0);
        allocators[i] = address_of(contexts[i], "allocator");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, take_steps, &seeds[i]);
    for (int i = 0; i < THREADS; i++) {
        void *held = NULL;
        pthread_join(threads[i], &held);
        assert_non_null(held);
    }
    for (int i = 0; i < SLOTS; i++)
        berth_free(slots[i].block);
    for (int i = 0; i < HEAPS; i++) {
        berth_usage usage = usage_of(contexts[i]);
        assert_true(usage.memory <= usage.memory_peak && usage.memory_peak > 1 << 20);
        unload_and_close(contexts[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(blocks_keep_their_bytes_across_threads_and_heaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
