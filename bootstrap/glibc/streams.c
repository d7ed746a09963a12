/* glibc's flag for a buffer that it must not free. */
#include "streams.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>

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
    LINKED = 0x80,
    IN_BACKUP = 0x100,
    PUTTING = 0x800,
    PASSING_FLAGS = USER_BUFFER | LINKED | IN_BACKUP | PUTTING
};

void free_backup(FILE *stream) __asm__("_IO_free_backup_area");
void link_stream(FILE *stream) __asm__("_IO_link_in");

/* A flush loses the position while the area for ungetc is in use, even if that is empty. */
bool stream_has_pushed_back(FILE *stream) {
    if ((stream->_flags & IN_BACKUP) && !stream_has_read_ahead(stream))
        free_backup(stream);
    return stream->_flags & IN_BACKUP;
}

/* They follow the FILE, and change with its orientation. */
static const void **functions_of(FILE *stream) {
    return (const void **)(stream + 1);
}

struct stream_state stream_state_of(FILE *stream) {
    return (struct stream_state){stream->_flags & ~PASSING_FLAGS, stream->_fileno, stream->_mode,
                                 *functions_of(stream)};
}

/* libc makes the next one to suit the flags. */
static void drop_buffer(FILE *stream) {
    if (!(stream->_flags & USER_BUFFER))
        free(stream->_IO_buf_base);
    stream->_IO_buf_base = stream->_IO_buf_end = NULL;
    stream->_IO_read_base = stream->_IO_read_ptr = stream->_IO_read_end = NULL;
    stream->_IO_write_base = stream->_IO_write_ptr = stream->_IO_write_end = NULL;
    stream->_flags &= ~(USER_BUFFER | PUTTING);
}

/* A failed freopen has taken it off libc's list. */
void stream_start_over(FILE *stream, const struct stream_state *state) {
    __fpurge(stream);
    if (stream->_mode != state->orientation ||
        ((stream->_flags ^ state->flags) & ~(PASSING_FLAGS | _IO_EOF_SEEN | _IO_ERR_SEEN)))
        drop_buffer(stream);
    stream->_offset = -1;
    stream->_flags = (stream->_flags & PASSING_FLAGS) | state->flags;
    stream->_fileno = state->number;
    stream->_mode = state->orientation;
    *functions_of(stream) = state->functions;
    link_stream(stream);
}
