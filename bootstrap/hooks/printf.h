/* The conversions that a context adds to printf. */
#ifndef BERTH_HOOKS_PRINTF_H
#define BERTH_HOOKS_PRINTF_H

#include "context/resource.h"
#include "image/hook.h"

hook_family printf_hooks;
extern const struct resource printf_resource;

#endif
