/* Sharing code among instances. */
#ifndef BERTH_IMAGE_CODE_PAGES_H
#define BERTH_IMAGE_CODE_PAGES_H

#include "elf/file.h"
#include "image.h"
#include "module.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

/* code_pages.c */
struct span {
    uint64_t start;
    uint64_t end;
};

/* The pages of a segment that the linker does not read, and all instances can share. */
struct span shareable_pages(const struct elf *elf, const Elf64_Phdr *load);
bool module_map_code(const struct module *module);
/* Frees the pages of an image that only linking needed. It cannot be linked again. */
void image_shrink(const struct image *image);

/* What the dynamic linker gives the code of that file. */
int code_protection(const struct elf *elf);

#endif
