/* pthread keys and C11's thread-specific storage. */
#ifndef BERTH_HOOKS_KEYS_H
#define BERTH_HOOKS_KEYS_H

#include "base/list.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

#include <stdbool.h>

hook_family key_hooks;
extern const struct resource key_resource;

/* The calling thread's values of the keys that the context's checkpoint has. False if memory ran
 * out. */
bool keys_save_values(const struct context *context, struct list *values);
bool keys_restore_values(const struct list *values);

#endif
