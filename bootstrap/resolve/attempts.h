/* The record of each candidate that a search has passed over, and the error message made from
 * it. */
#ifndef BERTH_RESOLVE_ATTEMPTS_H
#define BERTH_RESOLVE_ATTEMPTS_H

#include "berth.h"
#include "context/context.h"
#include "resolution.h"

#include <stdbool.h>

/* `path` is NULL if the loader has declined without a candidate. False if memory ran out. */
bool attempts_add(struct resolution *resolution, const char *loader, const char *path,
                  const char *reason);
/* Sets the message for a search that has failed; `cause` is NULL if it found nothing. */
berth_status attempts_fail(const struct context *context, const struct query *query,
                           const struct resolution *resolution, berth_status status,
                           const char *cause);

#endif
