/* An image's program headers. */
#ifndef BERTH_IMAGE_SEGMENTS_H
#define BERTH_IMAGE_SEGMENTS_H

#include "elf/file.h"
#include "image.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

/* Where the segment lies that rewrite.c adds to an image. */
struct extra_segment {
    uint64_t start;
    uint64_t table_at; /* of the true program headers */
    uint64_t end;
    bool has_code;
};

size_t image_segment_count(const struct elf *elf);
/* Fills in image_segment_count headers: the object's, the extra segment, and PT_PHDR and
 * PT_GNU_STACK if the object lacks them. */
void image_true_segments(Elf64_Phdr *table, const struct elf *elf, struct extra_segment extra);
/* Turns a copy of the true table into the linker's, for an image without code. */
void image_loading_segments(Elf64_Phdr *table, const struct image *image);

#endif
