/* What stdio has no calls for: the list of all streams, and the ownership of a buffer. */
#ifndef BERTH_GLIBC_STREAMS_H
#define BERTH_GLIBC_STREAMS_H

#include <stdbool.h>
#include <stdio.h>

/* Flushes every stream that no other thread has locked. */
void streams_flush(void);
/* The first open stream for which `matches` is true, or NULL. */
FILE *streams_find(bool (*matches)(FILE *stream, void *user), void *user);
/* The same in parts. */
void streams_lock_list(void) __asm__("_IO_list_lock");
void streams_unlock_list(void) __asm__("_IO_list_unlock");
FILE *streams_find_unlocked(bool (*matches)(FILE *stream, void *user), void *user);
/* Its descriptor or a negative number, without touching its lock or errno. */
int stream_number(const FILE *stream);
/* Makes a stream forget its descriptor, which the caller has closed. */
void stream_forget_number(FILE *stream);
/* Whether it has read more from its descriptor than it has handed out. */
bool stream_has_read_ahead(const FILE *stream);
/* Whether it holds characters from ungetc that are not the file's. */
bool stream_has_pushed_back(FILE *stream);

/* All that a flushed stream knows. */
struct stream_state {
    int flags;
    int number;
    int orientation;
    const void *functions;
};

struct stream_state stream_state_of(FILE *stream);
/* Drops what it has buffered, and what it believes of its descriptor's position. */
void stream_start_over(FILE *stream, const struct stream_state *state);
/* Has libc free a malloc'd buffer with the stream. False if the stream does not use it. */
bool stream_adopt_buffer(FILE *stream, const char *buffer);

#endif
