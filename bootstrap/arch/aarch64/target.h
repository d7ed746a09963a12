/* The name and limits of this processor, and the check that the compiler builds for it. It includes
 * nothing, since on another target any header could fail before the check gives its message. */
#ifndef BERTH_TARGET_H
#define BERTH_TARGET_H

#if defined(__linux__) && defined(__aarch64__) && !defined(__ILP32__) && !defined(__AARCH64EB__)
#define TARGET_IS_SUPPORTED
#else
#error "berth runs on Linux for x86-64 and aarch64 only: it rewrites those processors' code"
#endif

#define MACHINE_NAME "aarch64"
#define MACHINE_ELF_CODE EM_AARCH64
/* The processor as .NET spells it in the names of variables and of files. */
#define MACHINE_DOTNET_UPPER "ARM64"
#define MACHINE_DOTNET_LOWER "arm64"

#define SMALLEST_PAGE 4096
#define LARGEST_PAGE 65536
/* The kernel hands out no higher address unless it is asked to. */
#define MOST_ADDRESS_BITS 48

#endif
