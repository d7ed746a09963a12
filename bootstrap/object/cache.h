/* The process's objects by path: those in use, and a bounded number of recent ones. */
#ifndef BERTH_OBJECT_CACHE_H
#define BERTH_OBJECT_CACHE_H

#include "berth.h"
#include "config.h"
#include "object.h"

#include <stdbool.h>
#include <stddef.h>

struct object_policy {
    enum config_snapshot snapshot;
    bool cache;
};

/* The caller follows an accepted object with object_loaded, then object_release. */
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

#endif
