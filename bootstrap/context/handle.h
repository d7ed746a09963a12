/* Handles, from the side of the context that they hold. */
#ifndef BERTH_CONTEXT_HANDLE_H
#define BERTH_CONTEXT_HANDLE_H

#include "berth.h"
#include "context.h"

#include <stdbool.h>

/* `label` is taken over. The context, if any, must be held by the caller. */
berth_status handle_create(struct context *context, void *resource, void (*release)(void *),
                           char *label, berth_handle *out);
void context_close_handles(struct context *context);
void handle_describe_locked(const struct context *context,
                            void (*visit)(const char *label, bool closed, unsigned calls,
                                          void *user),
                            void *user);

#endif
