/* Libraries that are not native: a loader loads them, and serves their symbols. */
#ifndef BERTH_RUN_SERVED_H
#define BERTH_RUN_SERVED_H

#include "berth.h"
#include "context/context.h"
#include "launch.h"
#include "resolve/plan.h"

#include <stdint.h>

/* Like driver_load_for_host, but a loader may claim the library. The caller has entered the
 * context, here and in the next two functions. */
berth_status load_for_host(struct context *context, struct load_options options, uint32_t flags);
/* The served library that the host knows by that name, or NULL. */
struct launch *served_library(const struct context *context, const char *name);
/* Looks the symbol up in `only`, or in every served library if that is NULL. It leaves *address
 * NULL if none has the symbol. */
berth_status served_symbol(const struct context *context, struct launch *only, const char *symbol,
                           void **address);
/* Calls context_reset, and then loads the served libraries again. */
berth_status reset_with_served(struct context *context);

#endif
