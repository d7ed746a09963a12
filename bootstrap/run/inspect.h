/* Deciding by inspection whether an executable can run in a context. */
#ifndef BERTH_RUN_INSPECT_H
#define BERTH_RUN_INSPECT_H

#include "berth.h"
#include "resolve/plan.h"

/* Why an executable cannot run in a context, for the caller to free; NULL if it can. */
berth_status executable_inspect(const struct plan *plan, char **reason);

#endif
