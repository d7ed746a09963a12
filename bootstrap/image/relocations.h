/* The relocations that berth applies itself. */
#ifndef BERTH_IMAGE_RELOCATIONS_H
#define BERTH_IMAGE_RELOCATIONS_H

#include "image.h"
#include "module.h"
#include "patcher.h"

#include <stdbool.h>

bool may_defer_relocations(const struct image *image, const struct link_job *job);
/* Writes the relocations that are left for glibc, and lists them in the image. */
bool relocations_split(struct image *image, struct patcher *patcher, const struct link_job *job);
/* Applies the others, once glibc has linked the image. */
bool module_finish_relocations(const struct module *module);

#endif
