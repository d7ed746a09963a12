/* Reading the public structs that begin with their own size. The caller may have been compiled
 * against an older or a newer release, whose struct is shorter or longer. */
#ifndef BERTH_BASE_SIZED_STRUCT_H
#define BERTH_BASE_SIZED_STRUCT_H

#include "berth.h"

#include <stddef.h>

/* Whether a size-prefixed struct from another release reaches as far as `member`. */
#define HAS_MEMBER(pointer, type, member)                                                          \
    ((pointer)->size >= offsetof(type, member) + sizeof((pointer)->member))

/* Copies `given`, which may be NULL, into `out`, which has `size` bytes. Members that it lacks
 * become zero. It fails if `given` sets a member that this release does not know. `type` names the
 * struct in messages. */
berth_status read_options(void *out, size_t size, const void *given, const char *type);

#endif
