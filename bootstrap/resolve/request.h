/* Resolving one name, by asking each loader of the chain in turn. */
#ifndef BERTH_RESOLVE_REQUEST_H
#define BERTH_RESOLVE_REQUEST_H

#include "berth.h"
#include "context/context.h"
#include "resolution.h"

/* The message of a failure names the chain of requesters and every attempt. */
berth_status resolve(struct context *context, const struct query *query, struct resolution *out);

#endif
