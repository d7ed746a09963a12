/* Keeping calls out of a context, for the length of a checkpoint or a restore. */
#ifndef BERTH_CONTAIN_CHECKPOINT_FREEZING_H
#define BERTH_CONTAIN_CHECKPOINT_FREEZING_H

#include "berth.h"

#include <stdbool.h>
#include <stdint.h>
struct context;

/* It waits for what soon passes: a call that has been stopped, or the handlers of a fork. */
berth_status context_freeze(struct context *context);
bool context_try_to_freeze(struct context *context);
void context_thaw(struct context *context);

/* Waits while another thread has it frozen, and gives its epoch. */
uint64_t context_await_thaw(struct context *context);

#endif
