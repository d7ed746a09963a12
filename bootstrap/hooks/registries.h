/* libc's small tables that keep a caller's pointer: names for messages, strtok's position and
 * hsearch's entries. */
#ifndef BERTH_HOOKS_REGISTRIES_H
#define BERTH_HOOKS_REGISTRIES_H

#include "context/resource.h"
#include "image/hook.h"

hook_family registry_hooks;
extern const struct resource registry_resource;

#endif
