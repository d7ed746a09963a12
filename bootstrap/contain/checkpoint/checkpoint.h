/* Checkpoints: recording a contained context while no call is in it, and going back to that. */
#ifndef BERTH_CONTAIN_CHECKPOINT_CHECKPOINT_H
#define BERTH_CONTAIN_CHECKPOINT_CHECKPOINT_H

#include "berth.h"
#include "context/context.h"
#include "context/resource.h"

#include <stdbool.h>

extern const struct resource checkpoint_resource;

berth_status context_checkpoint(struct context *context);
berth_status context_restore(struct context *context);
bool context_has_checkpoint(const struct context *context);
/* See struct containment. */
void checkpoint_admit(struct context *context);
/* Something has happened that no restore can undo, so each is refused. `why` is static. */
void checkpoint_lose(struct context *context, const char *why);

#endif
