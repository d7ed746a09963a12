/* The container: the chain of loaders, built from the settings and changed while requests run. */
#ifndef BERTH_CONTAINER_H
#define BERTH_CONTAINER_H

#include "berth.h"
#include "berth_loader.h"
#include "context/context.h"
#include "loader.h"

#include <stdbool.h>
#include <stdint.h>

berth_status container_open(berth_runtime *runtime);
void container_close(berth_runtime *runtime);
berth_status container_add(berth_runtime *runtime, struct context *owner, const char *name,
                           const berth_loader *descriptor, const char *const *keys, uint32_t flags);
/* Removes the loaders that the context has added. */
void container_withdraw(struct context *context);
/* The next loader of the chain after that rank, for the caller to release; or NULL. */
struct loader *container_next(berth_runtime *runtime, int64_t rank);
/* Takes a reference, which keeps the loader open and holds its owner until loader_release. False if
 * the owner can no longer be entered. */
bool loader_take_locked(struct loader *loader);
void loader_release(struct loader *loader);

#endif
