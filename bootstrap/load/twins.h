/* Warning of a library that is in the process twice: once for a shared library, once privately. */
#ifndef BERTH_LOAD_TWINS_H
#define BERTH_LOAD_TWINS_H

#include "resolve/plan.h"

/* Tells the host of each such pair that the plan would bring about. */
void plan_warn_of_twins(const struct plan *plan);

#endif
