/* Helpers of the source loader: reading and writing whole files, and growing lists of words. */
#include "source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_FILE = 1 << 30
};

static bool read_open_file(int file, struct bytes *out) {
    struct stat status;
    if (fstat(file, &status) != 0)
        return false;
    errno = S_ISREG(status.st_mode) ? EFBIG : EINVAL;
    if (S_ISDIR(status.st_mode))
        errno = EISDIR;
    size_t size = (size_t)status.st_size;
    if (!S_ISREG(status.st_mode) || size > MAX_FILE || !(out->data = malloc(size + 1)))
        return false;
    for (ssize_t got = 1; got && out->size < size;) {
        got = read(file, out->data + out->size, size - out->size);
        if (got < 0 && errno != EINTR)
            return false;
        if (got > 0)
            out->size += (size_t)got;
    }
    out->data[out->size] = '\0';
    return true;
}

bool bytes_read(const char *path, struct bytes *out) {
    *out = (struct bytes){0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return false;
    bool whole = read_open_file(file, out);
    int error = errno;
    close(file);
    if (!whole) {
        free(out->data);
        *out = (struct bytes){0};
    }
    errno = error;
    return whole;
}

bool bytes_write(int file, const void *data, size_t size) {
    /* A write past RLIMIT_FSIZE would make the kernel end the host with SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
        (rlim_t)lseek(file, 0, SEEK_CUR) + size > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file, (const char *)data + done, size - done);
        if (written <= 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

void words_add(struct words *words, const char *format, ...) {
    char **items = words->failed ? NULL : realloc(words->items, (words->count + 2) * sizeof *items);
    if (!items) {
        words->failed = true;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    words->failed = vasprintf(&items[words->count], format, arguments) < 0;
    va_end(arguments);
    words->items = items;
    words->count += !words->failed;
    items[words->count] = NULL;
}

void words_add_all(struct words *words, const struct words *more) {
    words->failed |= more->failed;
    for (size_t i = 0; i < more->count; i++)
        words_add(words, "%s", more->items[i]);
}

void words_free(struct words *words) {
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}
