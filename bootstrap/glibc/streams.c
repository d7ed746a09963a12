/* Reads and writes the fields of glibc's FILE directly. It relies on the values of three flags that
 * the public headers lack, and on a pointer to the stream's functions following the FILE. Nothing
 * checks these at run time. */
#include "streams.h"

#include "arch/system_calls.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

/* glibc's flag for a buffer that it must not free. */
enum {
    USER_BUFFER = 1
};

FILE *first_stream(void) __asm__("_IO_iter_begin");

FILE *streams_find_unlocked(bool (*matches)(FILE *stream, void *user), void *user) {
    FILE *stream = first_stream();
    while (stream && !matches(stream, user))
        stream = stream->_chain;
    return stream;
}

FILE *streams_find(bool (*matches)(FILE *stream, void *user), void *user) {
    streams_lock_list();
    FILE *stream = streams_find_unlocked(matches, user);
    streams_unlock_list();
    return stream;
}

static bool flush_if_free(FILE *stream, void *unused) {
    (void)unused;
    if (ftrylockfile(stream) == 0) {
        if (__fwriting(stream) && __fpending(stream))
            fflush_unlocked(stream);
        funlockfile(stream);
    }
    return false;
}

/* fflush(NULL) would wait for a thread that is blocked reading stdin. */
void streams_flush(void) {
    streams_find(flush_if_free, NULL);
}

int stream_number(const FILE *stream) {
    return stream->_fileno;
}

void stream_forget_number(FILE *stream) {
    stream->_fileno = -1;
}

bool stream_adopt_buffer(FILE *stream, const char *buffer) {
    bool in_use = buffer && stream->_IO_buf_base == buffer;
    if (in_use)
        stream->_flags &= ~USER_BUFFER;
    return in_use;
}

void stream_set_unbuffered(FILE *stream, bool is_unbuffered) {
    if (!stream->_IO_buf_base)
        stream->_flags =
            (stream->_flags & ~STREAM_UNBUFFERED) | (is_unbuffered ? STREAM_UNBUFFERED : 0);
}

/* libc sets the stream's other pointers from the buffer's two ends once the write has returned. */
void stream_give_buffer_amid_write(FILE *stream, char *buffer, size_t size) {
    stream->_flags &= ~(STREAM_UNBUFFERED | USER_BUFFER);
    stream->_IO_buf_base = buffer;
    stream->_IO_buf_end = buffer + size;
}

bool stream_is_unbuffered(const FILE *stream) {
    return stream->_flags & STREAM_UNBUFFERED;
}

int stream_orientation(const FILE *stream) {
    return stream->_mode;
}

void stream_forget_orientation(FILE *stream) {
    stream->_mode = 0;
}

FILE *stream_next(const FILE *stream) {
    return stream->_chain;
}

bool stream_peek(const FILE *stream, struct stream_peek *out) {
    struct {
        FILE file; /* NOLINT(cert-fio38-c, misc-non-copyable-objects): it is only read */
        const void *functions;
    } copy;
    int lock = 0;
    if (!copy_checked(&copy, stream, sizeof copy) ||
        (copy.file._lock && !copy_checked(&lock, copy.file._lock, sizeof lock)))
        return false;
    *out = (struct stream_peek){copy.file._chain, copy.functions, copy.file._fileno,
                                copy.file._IO_write_base};
    if (!lock && copy.file._IO_write_ptr > copy.file._IO_write_base)
        out->size = (size_t)(copy.file._IO_write_ptr - copy.file._IO_write_base);
    return true;
}
