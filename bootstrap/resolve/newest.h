/* [search] newest: the app's copy of a library or the system's, whichever is the newer. */
#ifndef BERTH_RESOLVE_NEWEST_H
#define BERTH_RESOLVE_NEWEST_H

#include "berth.h"
#include "context/context.h"
#include "resolution.h"

/* Like `resolve`. For a name that [search] newest lists, it gives the system's copy if that is
 * newer. */
berth_status resolve_newest(struct context *context, const struct query *query,
                            struct resolution *out);

#endif
