/* The cache is a tree of objects by path, and a queue of the unused (idle) ones, oldest first. The
 * lock guards both, but is not held while a file is read. Before a cached object is given out, it
 * is checked against its file. */
#include "cache.h"

#include "base/kept_file.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/paths.h"
#include "inode.h"
#include "object.h"
#include "writers.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_IDLE = 64,
    MAX_IDLE_BYTES = 256 << 20
};

static void *by_path;
static TAILQ_HEAD(, object) idle_objects = TAILQ_HEAD_INITIALIZER(idle_objects);
static size_t idle_count;
static size_t idle_bytes;
static unsigned epoch;

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct object *indexed_at(const char *path) {
    char ***found = tfind(&path, &by_path, compare_paths);
    return found ? CONTAINER_OF(*found, struct object, path) : NULL;
}

static void unindex(struct object *object) {
    if (object->indexed)
        tdelete(&object->path, &by_path, compare_paths);
    object->indexed = false;
}

static void leave_idle(struct object *object) {
    TAILQ_REMOVE(&idle_objects, object, idle);
    idle_count--;
    idle_bytes -= object->snapshot ? object->size : 0;
}

static struct object *take(const char *path) {
    lock();
    struct object *object = indexed_at(path);
    if (object && object->references++ == 0)
        leave_idle(object);
    if (object)
        object->loading++;
    unlock();
    return object;
}

/* Frees the oldest idle objects while there are too many, or they are too old. */
static void evict(unsigned collections) {
    for (;;) {
        lock();
        struct object *oldest = TAILQ_FIRST(&idle_objects);
        bool goes = oldest && (idle_count > MAX_IDLE || idle_bytes > MAX_IDLE_BYTES ||
                               epoch - oldest->last_used > collections);
        if (goes) {
            leave_idle(oldest);
            unindex(oldest);
        }
        unlock();
        if (!goes)
            return;
        object_free(oldest);
    }
}

void object_cache_age(unsigned collections) {
    lock();
    epoch++;
    unlock();
    evict(collections);
}

void object_loading_again(struct object *object) {
    lock();
    object->loading++;
    unlock();
}

void object_loaded(struct object *object) {
    struct kept_file spare = NO_FILE;
    lock();
    if (--object->loading == 0 && !(object->keep && kept_file_keep(&object->source))) {
        spare = object->source;
        object->source = NO_FILE;
    }
    unlock();
    kept_file_close(&spare);
}

void object_release(struct object *object) {
    lock();
    bool unused = --object->references == 0;
    bool stays = object->indexed && object->keep && (!object->mapped || object->source.kept);
    if (unused && stays) {
        inode_let_go(object);
        TAILQ_INSERT_TAIL(&idle_objects, object, idle);
        idle_count++;
        idle_bytes += object->snapshot ? object->size : 0;
        object->last_used = epoch;
    } else if (unused) {
        unindex(object);
    }
    unlock();
    if (unused && stays)
        evict(UINT32_MAX);
    else if (unused)
        object_free(object);
}

static void discard(struct object *object) {
    lock();
    unindex(object);
    unlock();
    object_loaded(object);
    object_release(object);
}

/* If another thread has indexed that path meanwhile, this object simply goes unshared. */
static void remember(struct object *object, struct object_policy policy) {
    if (!object)
        return;
    lock();
    char ***slot = tsearch(&object->path, &by_path, compare_paths);
    object->indexed = slot && *slot == &object->path;
    object->keep = policy.cache;
    unlock();
}

/* $ORIGIN moves when a folder above the file is renamed, or a link to one is changed, which the
 * file's status does not show. A path that had no link still leads to the file's folder, so it is
 * looked at again only for the sake of a run path. */
static bool same_origin(const struct object *object) {
    if (!object->elf.rpath && !object->elf.runpath && strcmp(object->path, object->real_path) == 0)
        return true;
    char *now = real_path_of_file(object->path);
    bool same = now && strcmp(now, object->real_path) == 0;
    free(now);
    return same;
}

/* Whether the file, whose status is unchanged, still has the object's bytes. Until the file's times
 * are sure to show every write, a snapshot is compared with the file, and any other object counts
 * as changed. */
static bool same_content(struct object *object, const struct stat *status) {
    lock();
    bool trusted = object->settled;
    unlock();
    if (trusted || !object->snapshot)
        return trusted;
    bool settled = file_is_settled(status);
    if (!object_matches_file(object, &settled))
        return false;
    lock();
    object->settled = settled;
    unlock();
    return true;
}

/* Instances share an object's code by mapping its source. If that descriptor has been closed, a
 * fresh read is better. */
static bool has_source(const struct object *object) {
    return !object->mapped || kept_file_is_open(&object->source);
}

static bool is_current(struct object *object, const struct stat *status,
                       struct object_policy policy) {
    return !object->from_bytes && object->reader == geteuid() &&
           file_status_is_same(&object->status, status) &&
           object->wanted_snapshot == object_wants_snapshot(object->real_path, policy.snapshot) &&
           has_source(object) && same_origin(object) && same_content(object, status) &&
           inode_hold_again(object);
}

berth_status object_open(const char *path, struct object_policy policy, struct object_result *out) {
    *out = (struct object_result){0};
    struct object *known = take(path);
    struct stat status;
    if (known && stat(path, &status) == 0 && is_current(known, &status, policy)) {
        out->object = known;
        return BERTH_OK;
    }
    if (known)
        discard(known);
    berth_status result = object_read(path, policy.snapshot, out);
    remember(out->object, policy);
    return result;
}

berth_status object_from_bytes(const char *label, const void *bytes, size_t size,
                               struct object_policy policy, struct object_result *out) {
    *out = (struct object_result){0};
    struct object *known = take(label);
    if (known && known->from_bytes && known->size == size && has_source(known) &&
        memcmp(known->bytes, bytes, size) == 0) {
        out->object = known;
        return BERTH_OK;
    }
    if (known)
        discard(known);
    berth_status result = object_copy(label, bytes, size, out);
    remember(out->object, policy);
    return result;
}
