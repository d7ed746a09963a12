/* Sets of images that are kept for the next load of the same files. */
#ifndef BERTH_IMAGE_SET_CACHE_H
#define BERTH_IMAGE_SET_CACHE_H

#include "berth.h"
#include "image.h"

#include <stdbool.h>

/* link_cache.c */
/* A set of one image that serves no module and is never cached; or NULL. */
struct image_set *image_set_single(void);
berth_status image_set_acquire(const struct link_job *job, struct image_set **out, bool *written);
/* After linking: keeps the set's files for reuse, or closes them. */
void image_set_settle(struct image_set *set, bool cache);
/* Once it is unmapped. */
void image_set_release(struct image_set *set);
void image_set_discard(struct image_set *set);
/* Drops the unused sets that have been so for more than `collections`. */
void set_cache_age(unsigned collections);
/* A child's images have other paths than its parent's. */
void set_cache_forget_after_fork(void);

#endif
