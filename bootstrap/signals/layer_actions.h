/* The signal actions that ordinary contexts have set. All of this is async-signal-safe. */
#ifndef BERTH_SIGNALS_LAYER_ACTIONS_H
#define BERTH_SIGNALS_LAYER_ACTIONS_H

#include "context/context.h"
#include "context/resource.h"

#include <signal.h>
#include <stdbool.h>

extern const struct resource signal_layer_resource;

/* sigaction, for the context's code. */
int signal_set_action(struct context *context, int number, const struct sigaction *action,
                      struct sigaction *old);
/* What siginterrupt has said, which a later signal() must remember. */
bool signal_interrupts(const struct context *context, int number);
void signal_set_interrupts(const struct context *context, int number, bool interrupts);
bool signal_is_set_by(const struct context *context, int number);
/* Notes that a timer of the context's has been stopped, but that its last signal may be on its
 * way. */
void signal_expect_late(const struct context *context, int number);

#endif
