/* Sending events, such as notices and trace lines, to the host's callback. */
#ifndef BERTH_CONTEXT_EVENTS_H
#define BERTH_CONTEXT_EVENTS_H

#include "base/macros.h"
#include "berth.h"
#include "context.h"

#include <stdbool.h>
#include <stdint.h>

static inline bool runtime_wants(const berth_runtime *runtime, berth_event_kind kind) {
    return runtime->events & BERTH_EVENT_BIT(kind);
}

/* Sends the event if the host has asked for its kind. `context` may be NULL. */
void runtime_tell(const berth_runtime *runtime, const struct context *context,
                  berth_event_kind kind, const char *text, int exit_code);
/* The time to pass to trace(); it reads no clock if nobody listens. */
uint64_t trace_start(const berth_runtime *runtime);
/* Sends a trace line that begins with the time since `start`. */
void trace(const berth_runtime *runtime, const struct context *context, uint64_t start,
           const char *format, ...) PRINTF(4, 5);

#endif
