/* What becomes of a context's descriptors at an unload, a reset and a restore. */
#ifndef BERTH_CONTAIN_KERNEL_KEPT_DESCRIPTORS_H
#define BERTH_CONTAIN_KERNEL_KEPT_DESCRIPTORS_H

#include "context/resource.h"

struct context;

extern const struct resource descriptor_resource;

/* Closes all the context's descriptors, as the end of a process does. Those that a checkpoint or a
 * reset needs stay open, unseen. */
void descriptors_close_all(struct context *context);

#endif
