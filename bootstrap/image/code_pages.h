/* Sharing a module's code among its instances, and freeing the pages of an image that only linking
 * needed. */
#ifndef BERTH_IMAGE_CODE_PAGES_H
#define BERTH_IMAGE_CODE_PAGES_H

#include "elf/file.h"
#include "image.h"
#include "module.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

/* A range of addresses or offsets, without `end`. */
struct span {
    uint64_t start;
    uint64_t end;
};

/* The pages of a segment that the linker does not read, and all instances can share. */
struct span shareable_pages(const struct elf *elf, const Elf64_Phdr *load);
/* Maps those pages from the object's file, over the linked image. */
bool module_map_code(const struct module *module);
/* Frees the pages of an image that only linking needed. It cannot be linked again. */
void image_shrink(const struct image *image);

/* The PROT_ flags with which the dynamic linker would map that file's code. */
int code_protection(const struct elf *elf);

#endif
