/* Hooks for the places where libc keeps a caller's pointer: the names given to openlog and
 * addseverity, strtok's position and hsearch's entries. */
#ifndef BERTH_HOOKS_REGISTRIES_H
#define BERTH_HOOKS_REGISTRIES_H

#include "context/resource.h"
#include "image/hook.h"

hook_family registry_hooks;
extern const struct resource registry_resource;

#endif
