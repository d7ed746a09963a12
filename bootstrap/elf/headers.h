/* Reading a file's headers, and through them all that the dynamic linker would read. */
#ifndef BERTH_ELF_HEADERS_H
#define BERTH_ELF_HEADERS_H

#include "file.h"

#include <stddef.h>
#include <stdint.h>

enum elf_verdict elf_read(struct elf *elf, const void *bytes, size_t size,
                          char reason[ELF_REASON_SIZE]);
/* The same without symbols and relocations: enough to tell what it needs. */
enum elf_verdict elf_read_outline(struct elf *elf, const void *bytes, size_t size,
                                  char reason[ELF_REASON_SIZE]);
/* How much of a file of `size` bytes its headers describe, told from its first bytes alone. If
 * those already show that it cannot be loaded, it is just their number, which gives the same
 * verdict. */
uint64_t elf_extent(const void *head, size_t head_size, uint64_t size);

#endif
