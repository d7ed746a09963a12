/* An object is a module's file, read and checked once and shared by all its instances. */
#ifndef BERTH_OBJECT_H
#define BERTH_OBJECT_H

#include "arch/system_calls.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "berth.h"
#include "config.h"
#include "elf/file.h"
#include "initializers.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/stat.h>

#define OBJECT_MAX_SIZE ((uint64_t)4 << 30)

struct object {
    struct elf elf;
    struct initializers initializers;
    uint64_t serial;
    char *path;         /* absolute, as it was offered; or the label of bytes */
    char *real_path;    /* without symlinks */
    struct stat status; /* zero for bytes */
    uid_t reader;       /* a host that has dropped its rights may no longer read the file */
    bool from_bytes;
    bool for_process; /* it may have been read only in outline, so it must not be linked */
    unsigned
        traits; /* enum file_traits; those of its imports only if it is for a process, or bytes */
    bool wanted_snapshot;
    bool snapshot; /* the bytes are a copy, which no change to the file can reach */

    /* The bytes: on the heap, or a mapping of `source`, from which instances map their code. */
    void *bytes;
    size_t size;
    bool mapped;
    struct kept_file source;

    /* Where its code makes system calls, once a contained context has looked; or NULL. */
    _Atomic(struct sites *) system_calls;

    /* The cache's, under the lock. */
    unsigned references;
    unsigned loading; /* loads that may still need `source` */
    bool indexed;
    bool keep;    /* worth caching once unused */
    bool settled; /* any later change to the file shows in its times */
    unsigned last_used;
    TAILQ_ENTRY(object) idle;
};

/* What became of a candidate. With a status other than BERTH_OK, berth_error() says why. */
struct object_result {
    struct object *object; /* NULL if it was rejected */
    enum elf_verdict verdict;
    bool absent;
    char reason[ELF_REASON_SIZE];
};

berth_status object_read(const char *path, enum config_snapshot snapshot,
                         struct object_result *out);
/* For ld.so to load: in place, outside the cache, and perhaps only as an outline. If an executable
 * is wanted, another file may give neither an object nor a verdict. */
berth_status object_read_for_process(const char *path, bool wants_executable,
                                     struct object_result *out);
berth_status object_copy(const char *label, const void *bytes, size_t size,
                         struct object_result *out);
bool object_wants_snapshot(const char *real_path, enum config_snapshot snapshot);
/* Whether the file still has the object's bytes. *settled stays true only if every later write
 * will show in the file's times. */
bool object_matches_file(const struct object *object, bool *settled);
/* A new file in memory with its bytes, which can be run; or -1. */
int object_as_file(const struct object *object);
bool object_is_small(const struct object *object);
void object_free(struct object *object);

static inline bool object_is_same_file(const struct object *a, const struct object *b) {
    return a == b || (!a->from_bytes && !b->from_bytes && a->status.st_dev == b->status.st_dev &&
                      a->status.st_ino == b->status.st_ino);
}

#endif
