/* The functions of glibc that the host takes from a contained context. They must be the hooks that
 * its modules get, or free() would be given a block of a heap that it does not know. */
#ifndef BERTH_CONTAIN_LIBC_HOST_HOOKS_H
#define BERTH_CONTAIN_LIBC_HOST_HOOKS_H

#include "berth.h"
#include "context/context.h"
#include "context/resource.h"

extern const struct resource host_hook_resource;

/* Replaces *address, which is glibc's, if the name has a hook. The modules are being read. */
berth_status host_hook_for(struct context *context, const char *name, void **address);

#endif
