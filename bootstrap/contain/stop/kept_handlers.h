/* Keeping berth's signal handlers on top, in a host that changes its own at any time. */
#ifndef BERTH_CONTAIN_STOP_KEPT_HANDLERS_H
#define BERTH_CONTAIN_STOP_KEPT_HANDLERS_H

#include <stdint.h>

/* Before a call. `flags` are BERTH_FUNCTION_*. */
void handlers_keep(uint32_t flags);

#endif
