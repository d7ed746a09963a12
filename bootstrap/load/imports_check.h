/* Finding undefined symbols from the files alone, for a load that may run none of their code. */
#ifndef BERTH_LOAD_IMPORTS_CHECK_H
#define BERTH_LOAD_IMPORTS_CHECK_H

#include "berth.h"
#include "image/image.h"
#include "resolve/plan.h"

#include <stdbool.h>

/* Fails at the first undefined symbol, as linking the job would. With `all`, it makes each one a
 * problem of the plan instead. */
berth_status plan_check_imports(struct plan *plan, const struct link_job *job, bool all);

#endif
