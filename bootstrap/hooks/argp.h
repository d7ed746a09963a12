/* argp, which exits inside libc. */
#ifndef BERTH_HOOKS_ARGP_H
#define BERTH_HOOKS_ARGP_H

#include "context/resource.h"
#include "image/hook.h"

extern const struct hook argp_hooks[];
extern const struct resource argp_resource;

#endif
