/* The glibc-hwcaps folders, for a program that links nothing. This processor has none. */
#ifndef BERTH_LEVELS_H
#define BERTH_LEVELS_H

#include <stddef.h>

static inline const char *hwcaps_level(unsigned rank) {
    (void)rank;
    return NULL;
}

#endif
