/* Telling whether a file was written to while it was copied. */
#ifndef BERTH_OBJECT_WRITERS_H
#define BERTH_OBJECT_WRITERS_H

#include <stdbool.h>
#include <sys/stat.h>

/* Whether the file's last change is so old that a new write would give it other times. */
bool file_is_settled(const struct stat *status);
bool file_status_is_same(const struct stat *a, const struct stat *b);

enum writers {
    NO_WRITER,
    MAYBE_A_WRITER,
    A_WRITER
};

/* Whether the file is open for writing, and has changed so lately that it may be half written. */
enum writers file_writers(int file, const struct stat *status);
/* Returns once a write() to the file that is under way has ended. */
void file_await_write(int file);
/* Tries to make every later write show in the file's times, and says whether that holds. It is sure
 * only on a local disk: over a network, say, the times may lag. With `must_be_sure`, any other file
 * system gives false. */
bool file_make_writes_show(int file, bool must_be_sure);

#endif
