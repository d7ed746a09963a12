/* Gathers replaced entries in a window, with the object's bytes between them, and writes the window
 * out when the next entry does not fit. */
#include "patcher.h"

#include "base/memory_file.h"
#include "elf/file.h"

#include <errno.h>
#include <string.h>

void patcher_begin(struct patcher *patcher, const struct elf *elf, int file) {
    patcher->elf = elf;
    patcher->file = file;
    patcher->size_limit = file_size_limit();
    patcher->error = 0;
    patcher->start = patcher->size = 0;
}

void patcher_write(struct patcher *patcher, uint64_t offset, const void *bytes, size_t size) {
    if (!patcher->error &&
        !write_fully(patcher->file, bytes, size, (off_t)offset, patcher->size_limit))
        patcher->error = errno;
}

void patcher_flush(struct patcher *patcher) {
    patcher_write(patcher, patcher->start, patcher->window, patcher->size);
    patcher->size = 0;
}

void patcher_replace(struct patcher *patcher, const void *original, const void *entry,
                     size_t size) {
    uint64_t offset = elf_offset_of(patcher->elf, original);
    if (offset < patcher->start + patcher->size ||
        offset + size > patcher->start + sizeof patcher->window)
        patcher_flush(patcher);
    if (!patcher->size)
        patcher->start = offset;
    size_t at = offset - patcher->start;
    if (at > patcher->size)
        memcpy(patcher->window + patcher->size,
               patcher->elf->bytes + patcher->start + patcher->size, at - patcher->size);
    memcpy(patcher->window + at, entry, size);
    patcher->size = at + size;
}
