/* Hooks for profil and sprofil, whose counters libc would go on writing to after an unload. */
#ifndef BERTH_HOOKS_PROFILE_H
#define BERTH_HOOKS_PROFILE_H

#include "context/resource.h"
#include "image/hook.h"

hook_family profile_hooks;
extern const struct resource profile_resource;

#endif
