/* On this processor ld.so searches no glibc-hwcaps subfolders. */
#ifndef BERTH_HWCAPS_H
#define BERTH_HWCAPS_H

#include <stddef.h>

static inline const char *const *hwcaps_supported(void) {
    static const char *const none[] = {NULL};
    return none;
}

#endif
