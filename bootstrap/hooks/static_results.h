/* Hooks for the functions of libc that give their result in a static buffer. Each context gets
 * buffers of its own, so that instances on several threads do not read each other's. */
#ifndef BERTH_HOOKS_STATIC_RESULTS_H
#define BERTH_HOOKS_STATIC_RESULTS_H

#include "context/resource.h"
#include "image/hook.h"

hook_family static_result_hooks;
extern const struct resource static_result_resource;

#endif
