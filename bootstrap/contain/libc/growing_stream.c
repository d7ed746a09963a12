/* It is in the heap too, so an unload must not read it. */
#include "growing_stream.h"

#include "contain/heap/allocation.h"
#include "contain/heap/arena.h"
#include "contain/heap/heap.h"
#include "contain/heap/regions.h"
#include "context/context.h"
#include "context/frame.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct growing {
    char **text;
    size_t *size;
    char *bytes;
    size_t capacity;
    size_t length; /* zeros follow it */
    size_t position;
};

static bool make_room(struct growing *stream, size_t end) {
    if (end < stream->capacity)
        return true;
    size_t capacity = end + end / 2 + 1;
    char *bytes = capacity > end ? realloc_any(stream->bytes, capacity) : NULL;
    if (!bytes)
        return false;
    memset(bytes + stream->capacity, 0, capacity - stream->capacity);
    stream->bytes = bytes;
    stream->capacity = capacity;
    return true;
}

static void move_to(struct growing *stream, size_t position) {
    stream->position = position;
    stream->length = position > stream->length ? position : stream->length;
    *stream->text = stream->bytes;
    *stream->size = position;
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size) {
    struct growing *stream = cookie;
    if (!make_room(stream, stream->position + size))
        return 0;
    memcpy(stream->bytes + stream->position, bytes, size);
    move_to(stream, stream->position + size);
    return (ssize_t)size;
}

static int seek(void *cookie, off64_t *offset, int whence) {
    struct growing *stream = cookie;
    *offset += (off64_t)(whence == SEEK_CUR   ? stream->position
                         : whence == SEEK_END ? stream->length
                                              : 0);
    errno = *offset < 0 ? EINVAL : errno;
    if (*offset < 0 || !make_room(stream, (size_t)*offset))
        return -1;
    move_to(stream, (size_t)*offset);
    return 0;
}

/* Only the context's own fclose has a frame of that context's that is running. */
static int close_growing(void *cookie) {
    const struct frame *frame = innermost_frame();
    struct growing *stream = cookie;
    if (frame && frame->context && !frame->context->life.stop &&
        heap_of(frame->context) == region_at(stream)->heap) {
        stream->bytes[stream->position] = '\0';
        free_any(stream);
    }
    return 0;
}

FILE *growing_stream_open(struct heap *heap, char **text, size_t *size) {
    struct growing *stream = heap_allocate(heap, sizeof *stream);
    char *bytes = stream ? heap_allocate_zeroed(heap, 1) : NULL;
    if (bytes) {
        *stream = (struct growing){text, size, bytes, 1};
        move_to(stream, 0);
    }
    FILE *file = bytes
                     ? fopencookie(stream, "w",
                                   (cookie_io_functions_t){NULL, write_bytes, seek, close_growing})
                     : NULL;
    if (!file) {
        free_any(bytes);
        free_any(stream);
    }
    return file;
}
