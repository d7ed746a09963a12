/* **Freezing** keeps calls out of a context, for the length of a checkpoint or a restore. Each thaw
 * gives the context a new **epoch**, by which a thread notices that it has to catch up. */
#ifndef BERTH_CONTAIN_CHECKPOINT_FREEZING_H
#define BERTH_CONTAIN_CHECKPOINT_FREEZING_H

#include "berth.h"

#include <stdbool.h>
#include <stdint.h>
struct context;

/* BERTH_HELD if a call is in progress. It waits a little for what soon passes, such as a call that
 * has been stopped, or the handlers of a fork. */
berth_status context_freeze(struct context *context);
/* The same without waiting. */
bool context_try_to_freeze(struct context *context);
void context_thaw(struct context *context);

/* Waits while another thread has the context frozen, and gives its epoch. The context's own threads
 * do not wait, and may get EPOCH_FROZEN. */
uint64_t context_await_thaw(struct context *context);

#endif
