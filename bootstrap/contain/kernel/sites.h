/* Diverting the system calls that a module makes by itself, as Go's runtime does. */
#ifndef BERTH_CONTAIN_KERNEL_SITES_H
#define BERTH_CONTAIN_KERNEL_SITES_H

#include "context/resource.h"

#include <stddef.h>

struct object;

extern const struct resource site_resource;

/* For a link job's `spare_code`. */
size_t sites_room(struct object *object);

#endif
