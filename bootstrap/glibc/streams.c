/* glibc's flag for a buffer that it must not free. */
#include "streams.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>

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

bool stream_has_read_ahead(const FILE *stream) {
    return stream->_IO_read_ptr < stream->_IO_read_end;
}

enum {
    NO_READS = 0x4,
    NO_WRITES = 0x8,
    APPENDS = 0x1000,
    SAVED_FLAGS = NO_READS | NO_WRITES | APPENDS | _IO_EOF_SEEN | _IO_ERR_SEEN
};

int stream_flags(const FILE *stream) {
    return stream->_flags & SAVED_FLAGS;
}

void stream_start_over(FILE *stream, int flags) {
    __fpurge(stream);
    stream->_offset = -1;
    stream->_flags = (stream->_flags & ~SAVED_FLAGS) | flags;
}
