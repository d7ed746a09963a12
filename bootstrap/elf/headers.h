/* The entry to this folder: it checks a file's headers, and through them all that the dynamic
 * linker would read, and fills a struct elf. */
#ifndef BERTH_ELF_HEADERS_H
#define BERTH_ELF_HEADERS_H

#include "file.h"

#include <stddef.h>
#include <stdint.h>

/* `elf` comes to point into `bytes`. With any verdict but ELF_USABLE, `reason` says why. */
enum elf_verdict elf_read(struct elf *elf, const void *bytes, size_t size,
                          char reason[ELF_REASON_SIZE]);
/* As elf_read, but without symbols and relocations. That is enough to tell what the file needs. */
enum elf_verdict elf_read_outline(struct elf *elf, const void *bytes, size_t size,
                                  char reason[ELF_REASON_SIZE]);
/* How much of a file of `size` bytes is worth reading, judged by its first bytes, `head`. If those
 * already show that it cannot be loaded, the answer is `head_size`, since reading only them gives
 * the same verdict. */
uint64_t elf_extent(const void *head, size_t head_size, uint64_t size);

#endif
