/* Telling a context's code that it should stop, or that it is being unloaded. */
#ifndef BERTH_SERVICES_SHUTDOWN_H
#define BERTH_SERVICES_SHUTDOWN_H

#include "berth_app.h"
#include "services.h"

#include <stdbool.h>

extern const berth_shutdown_service shutdown_service;
extern const berth_unload_service unload_service;
/* Marks the shutdown as requested, and makes its eventfd readable. It calls no subscriber, and is
 * async-signal-safe. */
void shutdown_flag(struct services *services);
/* Marks the announcement as made, and calls each subscriber once, in a guarded call. False if a
 * subscriber has called exit(); last_ending() then says how. */
bool announce(struct services *services, struct announcement *announcement);
/* Announces a shutdown that the context's code or a signal has requested, and not the host. If a
 * subscriber calls exit(), that exit then takes its course. */
void announce_own_shutdown(struct services *services);
/* Ends the subscriptions at the end of a run, before what they point at is destroyed. */
void shutdown_conclude(struct services *services);
/* Records that the code has taken the shutdown service or subscribed to it, and calls
 * on_shutdown_use. */
void shutdown_note_use(struct services *services);

#endif
