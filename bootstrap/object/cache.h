/* Getting objects through the process's cache. It holds them by path: all that are in use, and a
 * bounded number of recent ones. */
#ifndef BERTH_OBJECT_CACHE_H
#define BERTH_OBJECT_CACHE_H

#include "berth.h"
#include "config.h"
#include "object.h"

#include <stdbool.h>
#include <stddef.h>

struct object_policy {
    enum config_snapshot snapshot;
    bool cache; /* whether an object stays in the cache once it is unused */
};

/* Gives the cached object if the file has not changed, and otherwise reads the file. If the caller
 * gets an object, from this or from object_from_bytes, it must later call object_loaded, and then
 * object_release. */
berth_status object_open(const char *path, struct object_policy policy, struct object_result *out);
berth_status object_from_bytes(const char *label, const void *bytes, size_t size,
                               struct object_policy policy, struct object_result *out);
/* Says that the caller has no more use for the object's descriptor, `source`, which may then be
 * closed. */
void object_loaded(struct object *object);
/* Undoes object_loaded, for linking the object once more. */
void object_loading_again(struct object *object);
void object_release(struct object *object);
/* Counts one collection, and drops the objects that have been unused for more than `collections` of
 * them. */
void object_cache_age(unsigned collections);

#endif
