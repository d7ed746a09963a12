/* Telling a context's code that it should stop, or that it is being unloaded. */
#ifndef BERTH_SERVICES_SHUTDOWN_H
#define BERTH_SERVICES_SHUTDOWN_H

#include "berth_app.h"
#include "services.h"

#include <stdbool.h>

extern const berth_shutdown_service shutdown_service;
extern const berth_unload_service unload_service;
/* Async-signal-safe; the subscribers are not called. */
void shutdown_flag(struct services *services);
/* False if a subscriber has called exit(); last_ending() then says how. */
bool announce(struct services *services, struct announcement *announcement);
/* For a request that is not the host's, so that a subscriber's exit() can take its course. */
void announce_own_shutdown(struct services *services);
/* Ends the subscriptions at the end of a run, before what they point at is destroyed. */
void shutdown_conclude(struct services *services);
/* Says that the code has taken the service, or subscribed. */
void shutdown_note_use(struct services *services);

#endif
