/* Describing what holds a context, for berth_context_holders and the message of BERTH_HELD. */
#ifndef BERTH_CONTEXT_HOLD_REPORT_H
#define BERTH_CONTEXT_HOLD_REPORT_H

#include "base/text.h"
#include "berth.h"
#include "context.h"

#include <stdbool.h>
#include <stdint.h>

/* Adds "NAME in FILE" for an address. The caller holds the context or the lock. */
void context_add_place(struct text *text, const struct context *context, uintptr_t address);
/* Calls `visit` for each holder, without the lock. False if memory ran out. */
bool context_visit_holders(struct context *context, void (*visit)(const berth_holder *, void *),
                           void *user);
/* BERTH_HELD, with the holders as the message. */
berth_status context_fail_held(struct context *context);

#endif
