/* Structs that begin with their size, and may come from another release. */
#ifndef BERTH_BASE_SIZED_STRUCT_H
#define BERTH_BASE_SIZED_STRUCT_H

#include "berth.h"

#include <stddef.h>

/* Whether a size-prefixed struct from another release reaches as far as `member`. */
#define HAS_MEMBER(pointer, type, member)                                                          \
    ((pointer)->size >= offsetof(type, member) + sizeof((pointer)->member))

/* Copies a size-prefixed struct from any release into `out`, which has `size` bytes. */
berth_status read_options(void *out, size_t size, const void *given, const char *type);

#endif
