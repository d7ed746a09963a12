/* Changing the access to a module's RELRO pages, which the dynamic linker makes read-only once it
 * has relocated the module. */
#ifndef BERTH_GLIBC_RELRO_H
#define BERTH_GLIBC_RELRO_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

/* `access` is as for mprotect. True also if the module has no such pages. */
bool relro_protect(uintptr_t base, const Elf64_Phdr *segments, size_t count, int access);

#endif
