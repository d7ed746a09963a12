/* Sets of images that are kept for the next load of the same files. */
#ifndef BERTH_IMAGE_SET_CACHE_H
#define BERTH_IMAGE_SET_CACHE_H

#include "berth.h"
#include "image.h"

#include <stdbool.h>

/* A set of one image that serves no module and is never cached; or NULL. */
struct image_set *image_set_single(void);
/* An idle set from the cache that fits the job, or else a new one without files. *written says that
 * it is from the cache. */
berth_status image_set_acquire(const struct link_job *job, struct image_set **out, bool *written);
/* After linking: keeps the set's files for reuse, or closes them. */
void image_set_settle(struct image_set *set, bool cache);
/* Gives an unmapped set back to the cache, or frees it if it is not cached. */
void image_set_release(struct image_set *set);
/* Frees an unmapped set, even a cached one. */
void image_set_discard(struct image_set *set);
/* Counts one collection, and drops the sets that have been idle for more than `collections` of
 * them. */
void set_cache_age(unsigned collections);
/* Keeps a forked child from using the cached sets, whose names lead to its parent's descriptors. */
void set_cache_forget_after_fork(void);

#endif
