/* The targets that this folder serves. It includes nothing, since any header could fail first. */
#ifndef BERTH_TARGET_H
#define BERTH_TARGET_H

#if defined(__linux__) && defined(__x86_64__) && !defined(__ILP32__)
#define TARGET_IS_SUPPORTED
#else
#error "berth runs on Linux for x86-64 only: it rewrites that processor's ELF files"
#endif

#endif
