/* Unloading: the request, the teardown once the last holder has gone, and the wait between. */
#ifndef BERTH_CONTEXT_UNLOAD_H
#define BERTH_CONTEXT_UNLOAD_H

#include "base/list.h"
#include "berth.h"
#include "context.h"

#include <stdbool.h>

/* Closes the context to new loads, and tells the host and the context's code. It destroys
 * nothing. */
void context_request_unload(struct context *context);
/* After a reset, a checkpoint or a restore: goes on with an unload that was requested meanwhile. */
void context_announce_if_due(struct context *context);
/* Unloads the context if that was requested and nothing holds it. True if it is gone. */
bool context_try_finish(struct context *context);
/* The same for each of a list's contexts. */
void contexts_try_finish(const struct list *contexts);
/* Requests the unload and waits for it, as berth_context_unload does. */
berth_status context_unload(struct context *context, int timeout_ms);

/* The steps that a reset takes too. */

/* Claims the context for the calling thread, if nothing holds it. */
bool context_claim_locked(struct context *context);
/* Looks for the holders that only a search finds: a foreign runtime's, and frames on stacks. */
bool context_is_obstructed(struct context *context);
/* Runs a claimed context's destructors and undoes its resources, leaving it mapped. False if a
 * holder came up. */
bool context_wind_down(struct context *context);
/* Ends the context's holds on those whose services and loaders it has used. */
void context_release_providers(struct context *context);

#endif
