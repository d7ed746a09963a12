/* Reads and unpacks the entries in a pack's payload, without trusting any of them. The stub uses
 * this too. */
#ifndef BERTH_PACK_ARCHIVE_H
#define BERTH_PACK_ARCHIVE_H

#include "format.h"

#include <linux/limits.h>

enum {
    ARCHIVE_CHUNK = 128 << 10,
    DEEPEST_ENTRY = 100
};

enum entry_kind {
    ENTRY_FOLDER = 1,
    ENTRY_FILE = 2,
    ENTRY_EXECUTABLE = 3,
    ENTRY_LINK = 4
};

/* The header of an entry. The entry's name follows, and then its bytes or the text of its link. An
 * entry has no path: it lies in the latest folder that is one level above it. */
struct entry_header {
    uint64_t size;
    uint32_t depth;
    uint16_t kind;
    uint16_t name_length;
    /* Version 1 ends here. */
    uint32_t mode; /* its permissions */
    uint32_t unused;
    int64_t time; /* of its last change, in seconds; 0 if that is not kept */
    /* The last `repeated_size` bytes are not stored, since the payload has them at
     * `repeated_at`. */
    uint64_t repeated_size;
    uint64_t repeated_at;
};

struct archive {
    enum pack_verdict verdict; /* once it is not good, nothing more is read */
    struct entry_header entry;
    char name[NAME_MAX + 1];
    char link[PATH_MAX];

    int file;
    const struct note *note;
    uint64_t position; /* of the next chunk, in the payload */
    uint64_t unread;   /* of the entry's bytes */
    struct hash hash;
    size_t taken; /* bytes of `chunk` that have been used */
    size_t filled;
    char chunk[ARCHIVE_CHUNK];
    char content[ARCHIVE_CHUNK]; /* on its way to a file */
};

/* `archive` must be zeroed. */
void archive_begin(struct archive *archive, int file, const struct note *note);
/* Reads the next entry's header and name. False after the last entry or a failure. Only then is the
 * verdict on the whole payload known. */
bool archive_next(struct archive *archive);
/* Unpacks into an empty folder. After a failure, the folder may hold some of the files. */
enum pack_verdict archive_unpack(struct archive *archive, int folder);
/* Sets errno if it fails. */
bool write_all(int file, const void *bytes, size_t size);

#endif
