/* glibc's table of the calling thread's blocks of thread-local data, one for each module. It gets
 * each block from the host's malloc at the first use. berth moves those of contained modules into
 * their context, where an overrun harms nobody else. */
#ifndef BERTH_GLIBC_THREAD_BLOCKS_H
#define BERTH_GLIBC_THREAD_BLOCKS_H

#include "machine.h"

#include <stddef.h>

struct thread_block {
    void *start;
    void *to_free; /* NULL for one in static TLS, or one that has been moved */
};

/* Valid once thread_local_address has been called for that module. */
static inline struct thread_block *thread_block_of(size_t module_id) {
    return (struct thread_block *)thread_block_table() + module_id;
}

/* Valid at any time, though it may be out of date. The table's length lies before it. */
static inline const void *thread_block_start(size_t module_id) {
    size_t length = (size_t)thread_block_of(0)[-1].start;
    return module_id <= length ? thread_block_of(module_id)->start : NULL;
}

#endif
