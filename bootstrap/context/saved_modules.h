/* What a checkpoint saves of a context's modules, apart from their memory. A batch stays mapped as
 * long as any checkpoint has it. A restore takes it off the context's list, or puts it back. */
#ifndef BERTH_CONTEXT_SAVED_MODULES_H
#define BERTH_CONTEXT_SAVED_MODULES_H

#include "berth.h"

#include <stdbool.h>
#include <stdint.h>
struct context;
struct saved_modules;

/* These are for a context that no other thread is in. NULL if memory ran out. */
struct saved_modules *modules_save(struct context *context);
/* Unmaps the batches that no checkpoint has, without their destructors. BERTH_HELD if one stays. */
berth_status modules_restore(struct context *context, struct saved_modules *saved);

void saved_modules_free(struct context *context, struct saved_modules *saved);
bool saved_modules_contain(const struct saved_modules *saved, uintptr_t address);

#endif
