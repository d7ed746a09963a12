/* The clock that waits go by. */
#ifndef BERTH_BASE_CLOCK_H
#define BERTH_BASE_CLOCK_H

#include <stdint.h>

uint64_t monotonic_ns(void);

#endif
