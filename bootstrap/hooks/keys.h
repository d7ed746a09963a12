/* Hooks for pthread keys and C11's thread-specific storage, so that a context's keys go with it. */
#ifndef BERTH_HOOKS_KEYS_H
#define BERTH_HOOKS_KEYS_H

#include "base/list.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

#include <stdbool.h>

hook_family key_hooks;
extern const struct resource key_resource;

/* The four functions below work on the calling thread's values. This one runs the destructors of
 * the context's keys, and is true if any has run. */
bool keys_destroy_values(struct context *context);
/* Drops the values of all contexts' keys, without running destructors. */
void keys_forget_values(void);
/* For a checkpoint. The caller frees the result, which is NULL if memory ran out. */
void *keys_save_values(const struct context *context);
/* `saved` is NULL for a thread that had none. False if memory ran out. */
bool keys_restore_values(const struct context *context, const void *saved);

#endif
