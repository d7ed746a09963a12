/* Rounding to whole pages. */
#ifndef BERTH_ARCH_PAGES_H
#define BERTH_ARCH_PAGES_H

#include "machine.h"

#include <stdint.h>

static inline uint64_t page_down(uint64_t value) {
    return value & ~(uint64_t)(PAGE_BYTES - 1);
}

static inline uint64_t page_up(uint64_t value) {
    return page_down(value + PAGE_BYTES - 1);
}

#endif
