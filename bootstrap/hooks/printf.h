/* Hooks for the conversions that a context adds to printf, which must go when the context does. */
#ifndef BERTH_HOOKS_PRINTF_H
#define BERTH_HOOKS_PRINTF_H

#include "context/resource.h"
#include "image/hook.h"

hook_family printf_hooks;
extern const struct resource printf_resource;

#endif
