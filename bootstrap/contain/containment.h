/* What makes a context contained, and the calls that only such a context answers. */
#ifndef BERTH_CONTAIN_CONTAINMENT_H
#define BERTH_CONTAIN_CONTAINMENT_H

#include "berth.h"
#include "context/context.h"
#include "context/resource.h"

#include <stdbool.h>
#include <stddef.h>

extern const struct containment containment;
extern const struct resource call_resource;

/* Gets the process ready for one more contained context, or says why it cannot have any. */
berth_status containment_prepare(void);
/* For one that has just been created. */
void containment_begin(struct context *context, size_t memory_limit);
berth_usage containment_usage(struct context *context);

/* Makes an unload of any context end its own threads, and ends the calls in a contained one. */
berth_status context_prepare_termination(struct context *context);
berth_status context_interrupt(struct context *context);
/* Whether a thread that is not its own has a frame in it. */
bool containment_has_calls(const struct context *context);
/* As the end of a process does, for an executable that has run in a contained context. */
void containment_end_program(struct context *context, int code);

#endif
