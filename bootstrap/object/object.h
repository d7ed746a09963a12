/* Reading a file or bytes into an **object**: a module's file, read and checked once and shared by
 * all its instances. Most callers go through cache.h. */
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
    uint64_t serial;    /* never reused, unlike the object's address */
    char *path;         /* absolute, as the loader offered it; with from_bytes, the label */
    char *real_path;    /* without symlinks */
    struct stat status; /* zero with from_bytes */
    uid_t reader;       /* who read the file; a host that drops its rights may no longer read it */
    bool from_bytes;
    bool for_process; /* it may have been read only in outline, so it must not be linked */
    /* enum file_traits. Those that come from imports are set only with for_process or
     * from_bytes. */
    unsigned traits;
    bool wanted_snapshot;
    bool snapshot; /* the bytes are a copy, which no change to the file can reach */

    /* See inode.h. */
    long generation; /* 0 if it is unknown */
    _Atomic(void *) hold;

    /* The bytes: on the heap, or a mapping of `source`, from which instances map their code. */
    void *bytes;
    size_t size;
    bool mapped;
    struct kept_file source;

    /* Where the code makes system calls; NULL until a contained context has looked. */
    _Atomic(struct sites *) system_calls;

    /* The rest belongs to cache.c, and the lock guards it. */
    unsigned references;
    unsigned loading; /* loads that may still need `source` */
    bool indexed;
    bool keep;    /* worth caching once unused */
    bool settled; /* any later change to the file shows in its times */
    unsigned last_used;
    TAILQ_ENTRY(object) idle;
};

/* The result of reading a candidate file. If the file is rejected, the status is still BERTH_OK,
 * and `verdict` and `reason` say why. With any other status, berth_error() says why. */
struct object_result {
    struct object *object; /* NULL if it was rejected */
    enum elf_verdict verdict;
    bool absent;
    char reason[ELF_REASON_SIZE];
};

berth_status object_read(const char *path, enum config_snapshot snapshot,
                         struct object_result *out);
/* Reads a file that ld.so is to load into a new process. The object is no snapshot, bypasses
 * cache.h, and may be only an outline. With `wants_executable`, a file that cannot be one may give
 * neither an object nor a verdict. */
berth_status object_read_for_process(const char *path, bool wants_executable,
                                     struct object_result *out);
/* Makes an object from a copy of the bytes. */
berth_status object_copy(const char *label, const void *bytes, size_t size,
                         struct object_result *out);
bool object_wants_snapshot(const char *real_path, enum config_snapshot snapshot);
/* Whether the file still has the object's bytes. *settled stays true only if every later write
 * will show in the file's times. */
bool object_matches_file(const struct object *object, bool *settled);
/* A descriptor of a new memory file with the object's bytes, which can be executed; or -1. */
int object_as_file(const struct object *object);
bool object_is_small(const struct object *object);
void object_free(struct object *object);

#endif
