/* Giving a context fresh globals. */
#ifndef BERTH_LOAD_RESET_H
#define BERTH_LOAD_RESET_H

#include "berth.h"
#include "context/context.h"

/* As berth_context_reset. If it fails once the teardown has begun, the context's unload is
 * requested. */
berth_status context_reset(struct context *context);

#endif
