/* The pages that the dynamic linker makes read-only once it has relocated a module. */
#ifndef BERTH_GLIBC_RELRO_H
#define BERTH_GLIBC_RELRO_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

/* Gives them that access, rounding as glibc does. True also if the module has none. */
bool relro_protect(uintptr_t base, const Elf64_Phdr *segments, size_t count, int access);

#endif
