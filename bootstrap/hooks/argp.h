/* argp, which exits inside libc. */
#ifndef BERTH_HOOKS_ARGP_H
#define BERTH_HOOKS_ARGP_H

#include "context/resource.h"
#include "image/hook.h"

hook_family argp_hooks;
extern const struct resource argp_resource;

#endif
