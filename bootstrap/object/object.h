/* An object is a module's file, read and checked once and shared by all its instances. */
#ifndef BERTH_OBJECT_H
#define BERTH_OBJECT_H

#include "config.h"
#include "descriptor.h"
#include "elf_file.h"
#include "support.h"

#include <sys/queue.h>
#include <sys/stat.h>

#define OBJECT_MAX_SIZE ((uint64_t)4 << 30)

struct function_array {
    uint64_t address;
    size_t count;
};

/* Looked up once, since a reset does little else than call them. */
struct initializers {
    struct function_array before; /* an executable's */
    uint64_t init;
    struct function_array constructors;
    struct function_array destructors;
    uint64_t fini;
    bool frees_runtime;
};

/* initializers.c */
struct initializers initializers_of(const struct elf *elf);

struct object {
    struct elf elf;
    struct initializers initializers;
    uint64_t serial;
    char *path;         /* absolute, as it was offered; or the label of bytes */
    char *real_path;    /* without symlinks */
    struct stat status; /* zero for bytes */
    bool from_bytes;
    bool snapshot; /* the bytes are a copy, which no change to the file can reach */

    /* The bytes: on the heap, or a mapping of `source`, from which instances map their code. */
    void *bytes;
    size_t size;
    bool mapped;
    struct descriptor source;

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

struct object_policy {
    enum config_snapshot snapshot;
    bool cache;
};

/* object_cache.c. The caller follows an accepted object with object_loaded, then object_release. */
berth_status object_open(const char *path, struct object_policy policy, struct object_result *out);
berth_status object_from_bytes(const char *label, const void *bytes, size_t size,
                               struct object_policy policy, struct object_result *out);
/* Says that the caller has no more use for `source`. */
void object_loaded(struct object *object);
/* Undoes object_loaded, for linking the object once more. */
void object_loading_again(struct object *object);
void object_release(struct object *object);
/* Drops the unused objects that have been so for more than `collections`. */
void object_cache_age(unsigned collections);

/* object_file.c */
berth_status object_read(const char *path, enum config_snapshot snapshot,
                         struct object_result *out);
berth_status object_copy(const char *label, const void *bytes, size_t size,
                         struct object_result *out);
bool object_wants_snapshot(const char *real_path, enum config_snapshot snapshot);
/* Whether the file still has the object's bytes. *settled stays true only if every later write
 * will show in the file's times. */
bool object_matches_file(const struct object *object, bool *settled);
bool object_is_small(const struct object *object);
bool file_is_settled(const struct stat *status);
void object_free(struct object *object);
/* Why the kernel would start an executable with other rights than ours; NULL if it would not. */
const char *object_why_privileged(const struct object *object);
/* Why an executable cannot be given libraries of our choice; NULL if it can. */
const char *object_why_no_paths(const struct object *object);

static inline bool object_is_same_file(const struct object *a, const struct object *b) {
    return a == b || (!a->from_bytes && !b->from_bytes && a->status.st_dev == b->status.st_dev &&
                      a->status.st_ino == b->status.st_ino);
}

#endif
