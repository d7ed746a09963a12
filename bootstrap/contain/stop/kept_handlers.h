/* Keeping berth's signal handlers on top, in a host that changes its own at any time. */
#ifndef BERTH_CONTAIN_STOP_KEPT_HANDLERS_H
#define BERTH_CONTAIN_STOP_KEPT_HANDLERS_H

#include <stdint.h>

/* Before a guarded call: puts berth's handlers back on top, as far as `flags` (BERTH_FUNCTION_*)
 * ask for that. */
void handlers_keep(uint32_t flags);

#endif
