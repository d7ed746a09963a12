/* What berth can be built for. The build checks this before it compiles anything. */
#ifndef BERTH_PLATFORM_H
#define BERTH_PLATFORM_H

#if !defined(__linux__) || !defined(__x86_64__) || defined(__ILP32__)
#error "berth runs on Linux for x86-64 only: it rewrites that processor's ELF files"
#else
#include <limits.h> /* for glibc's version */

#if !defined(__GLIBC__) || defined(__UCLIBC__)
#error "berth needs glibc: it depends on how that dynamic linker works"
#elif __GLIBC__ == 2 && __GLIBC_MINOR__ < 34
#error "berth needs glibc 2.34 or later"
#endif
#endif

#endif
