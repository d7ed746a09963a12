/* open_memstream, with the text in a context's heap. libc's own would keep it in the host's. */
#ifndef BERTH_CONTAIN_LIBC_GROWING_STREAM_H
#define BERTH_CONTAIN_LIBC_GROWING_STREAM_H

#include "contain/heap/arena.h"

#include <stdio.h>

FILE *growing_stream_open(struct heap *heap, char **text, size_t *size);

#endif
