/* Images that have nothing but dependencies. */
#ifndef BERTH_IMAGE_SCOPE_IMAGE_H
#define BERTH_IMAGE_SCOPE_IMAGE_H

#include "base/list.h"
#include "berth.h"
#include "image.h"

/* Writes an image whose DT_NEEDED entries are the job's scope, in order. */
berth_status image_write_scope(struct image *image, const struct link_job *job);
/* The same for a list of paths. `soname` may be NULL. */
berth_status image_write_empty(struct image *image, const struct list *needed, const char *soname);

#endif
