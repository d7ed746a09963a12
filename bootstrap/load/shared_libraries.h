/* Opening the libraries of a plan that the process is to have one instance of. */
#ifndef BERTH_LOAD_SHARED_LIBRARIES_H
#define BERTH_LOAD_SHARED_LIBRARIES_H

#include "berth.h"
#include "resolve/plan.h"

berth_status plan_open_shared(struct plan *plan);

#endif
