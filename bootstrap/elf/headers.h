/* Reading a file's headers, and through them all that the dynamic linker would read. */
#ifndef BERTH_ELF_HEADERS_H
#define BERTH_ELF_HEADERS_H

#include "file.h"

#include <stddef.h>

enum elf_verdict elf_read(struct elf *elf, const void *bytes, size_t size,
                          char reason[ELF_REASON_SIZE]);

#endif
