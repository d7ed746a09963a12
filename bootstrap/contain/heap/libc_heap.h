/* Letting libc and other shared libraries free and resize a context's blocks, as getline does, and
 * allocate in its heap. Their calls of the allocator are diverted for good, once a contained
 * context needs that. */
#ifndef BERTH_CONTAIN_HEAP_LIBC_HEAP_H
#define BERTH_CONTAIN_HEAP_LIBC_HEAP_H

#include "arena.h"
#include "berth.h"
#include "context/resource.h"

/* Its step diverts the shared libraries that a context comes to use. */
extern const struct resource shared_library_resource;

berth_status libc_heap_prepare(void);
/* From now on, what libc allocates on this thread comes from that heap; NULL ends that. It is only
 * for calls in which libc keeps nothing for itself. Gives the heap that was lent before. */
struct heap *libc_heap_lend(struct heap *heap);

#endif
