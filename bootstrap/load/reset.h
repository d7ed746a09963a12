/* Giving a context fresh globals. */
#ifndef BERTH_LOAD_RESET_H
#define BERTH_LOAD_RESET_H

#include "berth.h"
#include "context/context.h"

berth_status context_reset(struct context *context);

#endif
