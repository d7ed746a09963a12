/* What stdio has no calls for: walking the list of all streams, and reading or changing a stream's
 * descriptor, buffer and orientation. */
#ifndef BERTH_GLIBC_STREAMS_H
#define BERTH_GLIBC_STREAMS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Flushes every stream that no other thread has locked. */
void streams_flush(void);
/* The first open stream for which `matches` is true, or NULL. */
FILE *streams_find(bool (*matches)(FILE *stream, void *user), void *user);
/* The steps of streams_find, for a caller that deals with the list's lock itself. */
void streams_lock_list(void) __asm__("_IO_list_lock");
void streams_unlock_list(void) __asm__("_IO_list_unlock");
FILE *streams_find_unlocked(bool (*matches)(FILE *stream, void *user), void *user);
/* The stream's descriptor or a negative number. It touches neither the stream's lock nor errno. */
int stream_number(const FILE *stream);
/* Makes a stream forget its descriptor, which the caller has closed. */
void stream_forget_number(FILE *stream);
/* The next stream in its libc's list. This and the functions below work on a stream of any copy of
 * libc. */
FILE *stream_next(const FILE *stream);

bool stream_is_unbuffered(const FILE *stream);
/* It does nothing to a stream that has a buffer already, as one that has been used does. */
void stream_set_unbuffered(FILE *stream, bool is_unbuffered);
/* Gives a buffer to an unbuffered stream, from inside that stream's function for writing. libc will
 * free the buffer. */
void stream_give_buffer_amid_write(FILE *stream, char *buffer, size_t size);
/* The orientation as fwide gives it: negative for bytes, positive for wide characters, or 0. */
int stream_orientation(const FILE *stream);
/* Clears the orientation. The stream must have no output waiting. */
void stream_forget_orientation(FILE *stream);

/* What a stream of a stopped context had still to write. */
struct stream_peek {
    const FILE *next;
    const void *functions;
    int number;
    const char *bytes;
    size_t size; /* 0 if a thread was stopped while it used the stream */
};

/* False if the stream's memory cannot be read. */
bool stream_peek(const FILE *stream, struct stream_peek *out);

/* Has libc free a malloc'd buffer with the stream. False if the stream does not use it. */
bool stream_adopt_buffer(FILE *stream, const char *buffer);

enum {
    STREAM_UNBUFFERED = 0x2,
    STREAM_NO_WRITES = 0x8
};

static inline bool stream_may_have_output(const FILE *stream) {
    return stream->_IO_write_ptr > stream->_IO_write_base ||
           (stream->_mode > 0 && !(stream->_flags & (STREAM_UNBUFFERED | STREAM_NO_WRITES)));
}

#endif
