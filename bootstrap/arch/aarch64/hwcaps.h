/* The glibc-hwcaps subfolders that ld.so searches. On aarch64 there are none. */
#ifndef BERTH_HWCAPS_H
#define BERTH_HWCAPS_H

#include <stddef.h>

static inline const char *const *hwcaps_supported(void) {
    static const char *const none[] = {NULL};
    return none;
}

#endif
