/* What a checkpoint knows of a context's modules, apart from their memory. */
#ifndef BERTH_CONTEXT_SAVED_MODULES_H
#define BERTH_CONTEXT_SAVED_MODULES_H

#include "berth.h"
#include "context.h"

#include <stdbool.h>
#include <stdint.h>

struct saved_modules;

/* These are for a context that no other thread is in. NULL if memory ran out. */
struct saved_modules *modules_save(struct context *context);
/* Says whether the modules so far must stay mapped for a checkpoint. */
void modules_keep(struct context *context, bool has_checkpoint);
bool modules_have_changed(const struct context *context, const struct saved_modules *saved);
/* Unmaps those that came since, without their destructors. BERTH_HELD if one stays. */
berth_status modules_restore(struct context *context, struct saved_modules *saved);
void saved_modules_free(struct saved_modules *saved);
/* Whether the address lies in one that came since. */
bool is_in_unsaved_module(const struct context *context, uintptr_t address);

#endif
