/* The size of a page, and rounding to it. The size is asked for at run time, since one binary may
 * meet any from SMALLEST_PAGE to LARGEST_PAGE. */
#ifndef BERTH_ARCH_PAGES_H
#define BERTH_ARCH_PAGES_H

#include "target.h"

#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

static inline size_t page_size(void) {
    return (size_t)getpagesize();
}

static inline uint64_t page_offset(uint64_t value) {
    return value & (page_size() - 1);
}

static inline uint64_t page_down(uint64_t value) {
    return value - page_offset(value);
}

static inline uint64_t page_up(uint64_t value) {
    return page_down(value + page_size() - 1);
}

#endif
