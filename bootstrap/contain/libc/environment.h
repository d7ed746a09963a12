/* A context's own environment: a copy of the host's, in its heap, made when it first loads a module
 * that has a use for one. An executable is lent the process's instead. */
#ifndef BERTH_CONTAIN_LIBC_ENVIRONMENT_H
#define BERTH_CONTAIN_LIBC_ENVIRONMENT_H

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

hook_family environment_hooks;
extern const struct resource environment_resource;

/* Its variables as they stand. */
char **environment_of(struct context *context);

#endif
