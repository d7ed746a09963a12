/* The malloc family and operator new, on the context's heap. */
#ifndef BERTH_CONTAIN_HEAP_ALLOCATION_H
#define BERTH_CONTAIN_HEAP_ALLOCATION_H

#include "arena.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

#include <stddef.h>

hook_family allocation_hooks;
extern const struct resource heap_resource;

static inline struct heap *heap_of(const struct context *context) {
    return resource_state(context, &heap_resource);
}

/* For a new context. */
void heap_begin(struct context *context, size_t limit);

/* These take a block of any heap, the host's too. */
void free_any(void *block);
void *realloc_any(void *block, size_t size);
size_t usable_size_any(void *block);
void delete_any(void *block);
/* Moves a block of the host's, which may be NULL, into the heap. If that fails, it is freed. */
void *heap_adopt(struct heap *heap, void *block);

#endif
