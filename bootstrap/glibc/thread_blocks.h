/* Access to glibc's table of the calling thread's blocks of thread-local data (the DTV), which has
 * an entry for each module. glibc gets each block from the host's malloc at its first use. berth
 * moves the blocks of contained modules into their context, where an overrun harms nobody else. */
#ifndef BERTH_GLIBC_THREAD_BLOCKS_H
#define BERTH_GLIBC_THREAD_BLOCKS_H

#include "machine.h"

#include <stddef.h>

struct thread_block {
    void *start;
    void *to_free; /* NULL for a block in static TLS, or one that has been moved */
};

/* Valid once thread_local_address has been called for that module. */
static inline struct thread_block *thread_block_of(size_t module_id) {
    return (struct thread_block *)thread_block_table() + module_id;
}

/* The start of the module's block. This is safe to call at any time, but the answer may be out of
 * date. glibc keeps the table's length in the entry before the first. */
static inline const void *thread_block_start(size_t module_id) {
    size_t length = (size_t)thread_block_of(0)[-1].start;
    return module_id <= length ? thread_block_of(module_id)->start : NULL;
}

#endif
