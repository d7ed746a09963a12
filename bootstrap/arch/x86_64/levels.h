/* The glibc-hwcaps folders that this processor can use, for a program that links nothing. */
#ifndef BERTH_ARCH_X86_64_LEVELS_H
#define BERTH_ARCH_X86_64_LEVELS_H
#include <cpuid.h>
#include <stdbool.h>
#include <stddef.h>

/* The name of the best folder for rank 0, and NULL after the last. Each call asks the processor,
 * which is slow. */
static inline const char *hwcaps_level(unsigned rank) {
    static const char names[][12] = {"x86-64-v4", "x86-64-v3", "x86-64-v2"};
    const unsigned of_v2 =
        bit_CMPXCHG16B | bit_POPCNT | bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2;
    const unsigned of_v3 = bit_AVX | bit_F16C | bit_FMA | bit_MOVBE | bit_OSXSAVE;
    const unsigned later_of_v3 = bit_AVX2 | bit_BMI | bit_BMI2;
    const unsigned of_v4 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
    unsigned first = 0, later = 0, extended = 0, saved_by_kernel = 0, unused = 0;
    __get_cpuid(1, &unused, &unused, &first, &unused);
    __get_cpuid_count(7, 0, &unused, &later, &unused, &unused);
    __get_cpuid(0x80000001, &unused, &unused, &extended, &unused);
    if (first & bit_OSXSAVE)
        __asm__("xgetbv" : "=a"(saved_by_kernel), "=d"(unused) : "c"(0));
    /* The kernel must also save the registers: 0x06 is SSE and AVX, and 0xe6 adds AVX-512. */
    bool v2 = !(of_v2 & ~first) && (extended & bit_LAHF_LM);
    bool v3 = v2 && !(of_v3 & ~first) && !(later_of_v3 & ~later) && (extended & bit_LZCNT) &&
              !(0x06 & ~saved_by_kernel);
    bool v4 = v3 && !(of_v4 & ~later) && !(0xe6 & ~saved_by_kernel);
    unsigned count = (unsigned)(v2 + v3 + v4);
    return rank < count ? names[3 - count + rank] : NULL;
}

#endif
