/* An image's program headers. */
#ifndef BERTH_IMAGE_SEGMENTS_H
#define BERTH_IMAGE_SEGMENTS_H

#include "elf/file.h"
#include "image.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

/* segments.c */
struct extra_segment {
    uint64_t start;
    uint64_t table_at; /* of the true program headers */
    uint64_t end;
    bool has_code;
};

size_t image_segment_count(const struct elf *elf);
void image_true_segments(Elf64_Phdr *table, const struct elf *elf, struct extra_segment extra);
/* Turns a copy of the true table into the linker's, for an image without code. */
void image_loading_segments(Elf64_Phdr *table, const struct image *image);

#endif
