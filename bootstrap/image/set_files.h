/* Creating and closing the files that images lie in. */
#ifndef BERTH_IMAGE_SET_FILES_H
#define BERTH_IMAGE_SET_FILES_H

#include "base/kept_file.h"
#include "berth.h"
#include "image.h"

#include <stdbool.h>
#include <stddef.h>

/* Names each image of the set. Memory files are created now, and files on disk by
 * image_set_begin_writing. */
berth_status image_set_create_files(struct image_set *set);
/* Call these before and after writing an image. A file on disk is open only in between. */
berth_status image_set_begin_writing(const struct image_set *set, struct image *image);
void image_set_end_writing(const struct image_set *set, struct image *image);
/* After a failure to link: whether the system refuses to run memory files. If so, later sets go to
 * disk. */
bool image_set_was_refused_as_code(const struct image_set *set);
/* Unmaps what a failed dlopen has left mapped of the set's memory files. */
void image_set_unmap_leftovers(const struct image_set *set);
void image_set_close_files(struct image_set *set);

/* A file of that size which has no name, and can be mapped as code. */
berth_status code_file_create(struct kept_file *out, const char *name, size_t size);

#endif
