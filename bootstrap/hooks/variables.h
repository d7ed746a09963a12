/* Keeps the environment, and libc's other variables that a module can set, from pointing into a
 * context that is gone. */
#ifndef BERTH_HOOKS_VARIABLES_H
#define BERTH_HOOKS_VARIABLES_H

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

hook_family variable_hooks;
extern const struct resource variable_resource;

/* Replaces the context's strings in the environment with copies. Any other variable of libc that
 * points into the context gets its original value back. */
void variables_detach(struct context *context);

#endif
