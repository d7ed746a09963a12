/* Checkpoints: recording a contained context while no call is in it, and going back to that. */
#ifndef BERTH_CONTAIN_CHECKPOINT_CHECKPOINT_H
#define BERTH_CONTAIN_CHECKPOINT_CHECKPOINT_H

#include "berth.h"
#include "context/resource.h"

#include <stdbool.h>
struct context;

extern const struct resource checkpoint_resource;

/* NULL stands for the one that berth keeps for the caller, in both. */
berth_status context_save(struct context *context, berth_checkpoint **out);
berth_status context_restore(struct context *context, berth_checkpoint *checkpoint);
void checkpoint_close(berth_checkpoint *checkpoint);

bool context_has_checkpoint(const struct context *context);

/* See struct containment. */
void checkpoint_admit(struct context *context);

#endif
