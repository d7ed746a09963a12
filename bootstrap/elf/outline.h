/* Writing outlines. An **outline** is a small ELF file that stands in for another. It has only what
 * elf_read_outline learns of that: its names, its versions, its interpreter and the size of its
 * thread-local data. */
#ifndef BERTH_ELF_OUTLINE_H
#define BERTH_ELF_OUTLINE_H

#include "file.h"

#include <stddef.h>

enum {
    LARGEST_OUTLINE = 16 << 10
};

/* Gives the outline's size; 0 if it does not fit, or if the file is statically linked. `out` must
 * be aligned to 8. */
size_t elf_write_outline(const struct elf *elf, unsigned char out[LARGEST_OUTLINE]);

#endif
