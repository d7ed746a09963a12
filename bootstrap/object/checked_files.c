/* Keeps outlines in the disk cache. A file's device and inode pick the entry's place, and its size
 * and times go into the key, so a changed file is not found. An entry is an outline and then the
 * traits. */
#include "checked_files.h"

#include "disk_cache.h"
#include "elf/file.h"
#include "elf/headers.h"
#include "elf/outline.h"
#include "object.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    PLACES = 16381
};

static struct disk_entry entry_for(const struct stat *status) {
    const uint64_t parts[] = {status->st_dev,
                              status->st_ino,
                              (uint64_t)status->st_size,
                              (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec,
                              (uint64_t)status->st_mtim.tv_sec};
    return (struct disk_entry){"checked",
                               (unsigned)((status->st_ino + 7919 * status->st_dev) % PLACES),
                               hash_add(0, parts, sizeof parts)};
}

bool checked_file_recall(struct object *object) {
    char reason[ELF_REASON_SIZE];
    size_t size = 0;
    unsigned char *bytes = disk_cache_read(entry_for(&object->status), &size);
    if (!bytes || size <= sizeof object->traits ||
        elf_read_outline(&object->elf, bytes, size -= sizeof object->traits, reason) !=
            ELF_USABLE) {
        free(bytes);
        return false;
    }
    object->bytes = bytes;
    object->size = size;
    memcpy(&object->traits, bytes + size, sizeof object->traits);
    return true;
}

void checked_file_remember(const struct object *object) {
    unsigned char *bytes = malloc(LARGEST_OUTLINE + sizeof object->traits);
    size_t size = bytes ? elf_write_outline(&object->elf, bytes) : 0;
    if (size) {
        memcpy(bytes + size, &object->traits, sizeof object->traits);
        disk_cache_write(entry_for(&object->status), bytes, size + sizeof object->traits);
    }
    free(bytes);
}
