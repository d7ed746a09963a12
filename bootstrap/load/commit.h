/* Adding a plan's modules to its context. */
#ifndef BERTH_LOAD_COMMIT_H
#define BERTH_LOAD_COMMIT_H

#include "berth.h"
#include "context/modules.h"
#include "resolve/plan.h"

#include <stdbool.h>

/* Takes over *batch, if there is one. Sets *stale, and does nothing, if the context has changed
 * since the plan was made. */
berth_status plan_commit(struct plan *plan, struct batch **batch, bool *stale);

#endif
