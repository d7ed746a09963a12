/* libc's random generators. */
#ifndef BERTH_HOOKS_RANDOM_H
#define BERTH_HOOKS_RANDOM_H

#include "context/resource.h"
#include "image/hook.h"

extern const struct hook random_hooks[];
extern const struct resource random_resource;

#endif
