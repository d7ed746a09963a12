/* Stops the build on a system that berth does not support. The Makefile preprocesses this file
 * before it compiles anything. */
#ifndef BERTH_PLATFORM_H
#define BERTH_PLATFORM_H

#include "target.h"

#ifdef TARGET_IS_SUPPORTED
#include <limits.h> /* for glibc's version */
#if !defined(__GLIBC__) || defined(__UCLIBC__)
#error "berth needs glibc: it depends on how that dynamic linker works"
#elif __GLIBC__ == 2 && __GLIBC_MINOR__ < 34
#error "berth needs glibc 2.34 or later"
#endif
#endif

#endif
