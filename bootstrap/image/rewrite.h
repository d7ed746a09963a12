/* Writing a module's image. */
#ifndef BERTH_IMAGE_REWRITE_H
#define BERTH_IMAGE_REWRITE_H

#include "berth.h"
#include "image.h"

/* Writes the image of image->module into the image's open file, and fills in what the record says
 * of its contents. */
berth_status image_write(struct image *image, const struct link_job *job);

#endif
