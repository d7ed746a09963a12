/* Hooks for libc's random generators. A context that seeds one has a sequence of its own from then
 * on; until then it draws from the host's. An executable has its own from the start. */
#ifndef BERTH_HOOKS_RANDOM_H
#define BERTH_HOOKS_RANDOM_H

#include "context/resource.h"
#include "image/hook.h"

hook_family random_hooks;
extern const struct resource random_resource;

#endif
