/* pthread keys and C11's thread-specific storage. */
#ifndef BERTH_HOOKS_KEYS_H
#define BERTH_HOOKS_KEYS_H

#include "context/resource.h"
#include "image/hook.h"

extern const struct hook key_hooks[];
extern const struct resource key_resource;

#endif
