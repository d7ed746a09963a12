/* SIGINT and SIGTERM as shutdown requests, for a run whose host has asked for that. */
#ifndef BERTH_RUN_SHUTDOWN_SIGNALS_H
#define BERTH_RUN_SHUTDOWN_SIGNALS_H

#include "context/context.h"
#include "context/resource.h"

#include <stdbool.h>

extern const struct resource shutdown_signal_resource;

/* Between these calls the two signals request the context's shutdown, from the moment that its code
 * takes the shutdown service. False if memory ran out. */
bool shutdown_signals_begin(struct context *context);
void shutdown_signals_end(struct context *context);
/* The signal that has requested the shutdown, or 0. */
int shutdown_signal_of(const struct context *context);

#endif
