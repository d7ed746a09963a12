/* Checkpoints: recording a contained context while no call is in it, and going back to that. */
#ifndef BERTH_CONTAIN_CHECKPOINT_CHECKPOINT_H
#define BERTH_CONTAIN_CHECKPOINT_CHECKPOINT_H

#include "berth.h"
#include "context/resource.h"

#include <stdbool.h>
struct context;

extern const struct resource checkpoint_resource;

/* In both, NULL stands for the one checkpoint that berth keeps on the caller's behalf. */
berth_status context_save(struct context *context, berth_checkpoint **out);
berth_status context_restore(struct context *context, berth_checkpoint *checkpoint);
void checkpoint_close(berth_checkpoint *checkpoint);

bool context_has_checkpoint(const struct context *context);

/* `admit` of struct containment, for a thread that enters the context. It waits out a checkpoint or
 * a restore, and then brings the thread's own data up to date (snapshots.h). */
void checkpoint_admit(struct context *context);

#endif
