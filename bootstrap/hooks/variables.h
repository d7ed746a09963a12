/* The environment, and libc's other variables that a module can point at itself. */
#ifndef BERTH_HOOKS_VARIABLES_H
#define BERTH_HOOKS_VARIABLES_H

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

hook_family variable_hooks;
extern const struct resource variable_resource;

/* Gives the environment and libc's other variables copies of what lies in the context. */
void variables_detach(struct context *context);

#endif
