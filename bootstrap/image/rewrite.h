/* Writing a module's image. */
#ifndef BERTH_IMAGE_REWRITE_H
#define BERTH_IMAGE_REWRITE_H

#include "berth.h"
#include "image.h"

/* rewrite.c */
berth_status image_write(struct image *image, const struct link_job *job);

#endif
