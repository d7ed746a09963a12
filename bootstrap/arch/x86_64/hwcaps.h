/* Choosing the glibc-hwcaps subfolders by the processor's level, as the x86-64 ABI defines it. The
 * features come from glibc, which honours GLIBC_TUNABLES, so the choice agrees with ld.so's. */
#ifndef BERTH_HWCAPS_H
#define BERTH_HWCAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/platform/x86.h>

#define HAS(feature) x86_cpu_active(x86_cpu_##feature)

/* The glibc-hwcaps subfolders that this processor can use, best first; ends with NULL. */
static inline const char *const *hwcaps_supported(void) {
    static const char *const levels[] = {"x86-64-v4", "x86-64-v3", "x86-64-v2", NULL};
    bool v2 = HAS(CMPXCHG16B) && HAS(LAHF64_SAHF64) && HAS(POPCNT) && HAS(SSE3) && HAS(SSSE3) &&
              HAS(SSE4_1) && HAS(SSE4_2);
    bool v3 = v2 && HAS(AVX) && HAS(AVX2) && HAS(BMI1) && HAS(BMI2) && HAS(F16C) && HAS(FMA) &&
              HAS(LZCNT) && HAS(MOVBE);
    bool v4 =
        v3 && HAS(AVX512F) && HAS(AVX512BW) && HAS(AVX512CD) && HAS(AVX512DQ) && HAS(AVX512VL);
    return levels + 3 - (v2 + v3 + v4);
}

#endif
