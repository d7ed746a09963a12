/* Writing to an image's file. Changes that lie close together go out in one system call. */
#ifndef BERTH_PATCHER_H
#define BERTH_PATCHER_H

#include "elf/file.h"
#include "machine.h"

#include <stddef.h>
#include <stdint.h>

struct patcher {
    const struct elf *elf;
    int file;
    uint64_t size_limit;
    int error;      /* errno of the first failure */
    uint64_t start; /* the offset of what waits in the window */
    size_t size;
    unsigned char window[2 * SMALLEST_PAGE];
};

void patcher_begin(struct patcher *patcher, const struct elf *elf, int file);
/* Writes at once, past the window. After a failure nothing more is written. */
void patcher_write(struct patcher *patcher, uint64_t offset, const void *bytes, size_t size);
/* Replaces one entry of a table; `original` points at it in the object. Between two flushes, the
 * entries must belong to one table and come in its order, since the gaps are filled from the
 * object. */
void patcher_replace(struct patcher *patcher, const void *original, const void *entry, size_t size);
void patcher_flush(struct patcher *patcher);

#endif
