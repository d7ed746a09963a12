/* Diverting the system calls that a module makes by itself, as Go's runtime does. */
#ifndef BERTH_CONTAIN_KERNEL_SITES_H
#define BERTH_CONTAIN_KERNEL_SITES_H

#include "context/resource.h"

#include <stddef.h>

struct object;

extern const struct resource site_resource;

/* The bytes that an image of the object needs for its trampolines, or SIZE_MAX if memory ran out.
 * It serves as a link job's `spare_code`. */
size_t sites_room(struct object *object);

#endif
