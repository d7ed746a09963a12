/* A checkpoint's part in the modules' data, the heap and the mappings. */
#ifndef BERTH_CONTAIN_CHECKPOINT_SAVED_MEMORY_H
#define BERTH_CONTAIN_CHECKPOINT_SAVED_MEMORY_H

#include "context/context.h"
#include "context/resource.h"

#include <stdbool.h>
#include <stdint.h>

extern const struct resource saved_memory_resource;

/* These are called under mappings_lock. */
bool memory_is_saved(const struct context *context, uintptr_t start, uintptr_t end);
/* Whether some of it is a private mapping of a file, whose place a copy may have taken. */
bool memory_has_left_its_file(const struct context *context, uintptr_t start, uintptr_t end);
/* The protection of these pages is about to change, or with `is_replaced` their mapping. */
void memory_disturb(struct context *context, uintptr_t start, uintptr_t end, bool is_replaced);
/* munmap; but saved pages only lose their access, or somebody else could get their addresses. */
int memory_unmap(struct context *context, uintptr_t start, uintptr_t end);

#endif
