/* The target that this folder serves. It includes nothing, since any header could fail first. */
#ifndef BERTH_TARGET_H
#define BERTH_TARGET_H

#if defined(__linux__) && defined(__x86_64__) && !defined(__ILP32__)
#define TARGET_IS_SUPPORTED
#else
#error "berth runs on Linux for x86-64 and aarch64 only: it rewrites those processors' code"
#endif

#define MACHINE_NAME "x86-64"
#define MACHINE_ELF_CODE EM_X86_64
/* As .NET has it in the names of variables and of files. */
#define MACHINE_DOTNET_UPPER "X64"
#define MACHINE_DOTNET_LOWER "x64"

#define SMALLEST_PAGE 4096
#define LARGEST_PAGE 4096
/* The kernel hands out no higher address unless it is asked to. */
#define MOST_ADDRESS_BITS 47

#endif
