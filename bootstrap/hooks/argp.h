/* Hooks for argp, which calls exit() inside libc, past the hook on exit. */
#ifndef BERTH_HOOKS_ARGP_H
#define BERTH_HOOKS_ARGP_H

#include "context/resource.h"
#include "image/hook.h"

hook_family argp_hooks;
/* The records of a context's calls of argp_parse. */
extern const struct resource argp_resource;

#endif
