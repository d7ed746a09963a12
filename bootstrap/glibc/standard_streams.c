/* glibc has no call that makes a stream new or puts it back, so the members of FILE, which are
 * part of its ABI, are set aside and restored. The host keeps even what it has read ahead. */
#include "standard_streams.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>

/* glibc's flags. */
enum {
    UNBUFFERED = 0x2,
    NO_READS = 0x4,
    NO_WRITES = 0x8,
    LINKED = 0x80,
    IS_FILE = 0x2000,
    MAGIC = ~0xffff
};
void link_stream(FILE *stream) __asm__("_IO_link_in");

void set_wide_buffer(FILE *stream, wchar_t *start, wchar_t *end, int owned) __asm__("_IO_wsetb");

/* What a FILE's _lock points at. Only differences in depth mean anything: a stream that is locked
 * once has 1 in glibc 2.36, and 0 in 2.41. */
struct stream_lock {
    int word;
    int depth;
};

#define POINTERS_AT offsetof(FILE, _IO_read_ptr)
#define POINTERS_SIZE (offsetof(FILE, _markers) - POINTERS_AT)

static struct lent {
    FILE **variable;
    FILE *stream;
    bool set_aside;
    bool was_free;  /* no other thread had it locked */
    int lock_depth; /* while berth has it locked */
    int flags;
    int number;
    int mode;
    char pointers[POINTERS_SIZE];
    const void *methods; /* follows the FILE; wide output changes it */
} lent[3];
static atomic_bool are_lent;

static const void **methods_of(FILE *stream) {
    return (const void **)(stream + 1);
}

static int lock_depth(const FILE *stream) {
    return ((const struct stream_lock *)stream->_lock)->depth;
}

bool standard_streams_can_be_lent(void) {
    bool as_expected = (unsigned)(stderr->_flags & MAGIC) == 0xFBAD0000;
    if (as_expected && ftrylockfile(stderr) == 0) {
        int depth = lock_depth(stderr);
        flockfile(stderr);
        as_expected = lock_depth(stderr) == depth + 1;
        funlockfile(stderr);
        funlockfile(stderr);
    }
    return as_expected;
}

static void set_aside(struct lent *each, int number) {
    FILE *stream = each->stream;
    each->flags = stream->_flags;
    each->mode = stream->_mode;
    each->methods = *methods_of(stream);
    memcpy(each->pointers, (char *)stream + POINTERS_AT, POINTERS_SIZE);
    memset((char *)stream + POINTERS_AT, 0, POINTERS_SIZE);
    stream->_flags &= MAGIC | LINKED | IS_FILE | NO_READS | NO_WRITES;
    stream->_flags |= number == STDERR_FILENO ? UNBUFFERED : 0;
    stream->_offset = -1;
    stream->_mode = 0;
}

void standard_streams_lend(void) {
    FILE **variables[] = {&stdin, &stdout, &stderr};
    for (int number = 0; number < 3; number++) {
        struct lent *each = &lent[number];
        *each = (struct lent){variables[number], *variables[number],
                              .number = (*variables[number])->_fileno};
        /* A stream that a host's thread is blocked in, or that is wide, stays as it is. */
        if (ftrylockfile(each->stream) != 0)
            continue;
        each->was_free = true;
        each->lock_depth = lock_depth(each->stream);
        each->set_aside = each->stream->_mode <= 0 && each->stream->_fileno == number;
        if (each->set_aside)
            set_aside(each, number);
        funlockfile(each->stream);
    }
    are_lent = true;
}

/* The wide state begins with the same pointers as a FILE has. */
static void drop_wide_buffer(FILE *stream) {
    set_wide_buffer(stream, NULL, NULL, 0);
    memset(stream->_wide_data, 0, POINTERS_SIZE);
}

static void restore(const struct lent *each, bool discard_output) {
    FILE *stream = each->stream;
    if (!discard_output)
        fflush_unlocked(stream); /* of input, this gives back what was read ahead */
    __fpurge(stream);
    setvbuf(stream, NULL, _IONBF, 0); /* frees the program's buffer */
    if (stream->_mode > 0)
        drop_wide_buffer(stream);
    link_stream(stream);
    stream->_flags = each->flags;
    stream->_mode = each->mode;
    stream->_offset = -1; /* the program has moved it */
    *methods_of(stream) = each->methods;
    memcpy((char *)stream + POINTERS_AT, each->pointers, POINTERS_SIZE);
}

void standard_streams_take_back(bool discard_output) {
    are_lent = false;
    for (int number = 0; number < 3; number++) {
        const struct lent *each = &lent[number];
        *each->variable = each->stream;
        if (!each->was_free)
            continue;
        flockfile(each->stream);
        if (each->set_aside)
            restore(each, discard_output);
        each->stream->_fileno = each->number;
        /* The program may have exited with the stream locked. */
        for (int depth = lock_depth(each->stream); depth >= each->lock_depth; depth--)
            funlockfile(each->stream);
    }
}

bool standard_streams_are_lent(void) {
    return are_lent;
}
