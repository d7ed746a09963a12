/* A file's inode picks one of a fixed number of entries, so the cache needs no pruning. An entry is
 * an outline and then a label. Its hash shows one that is half written, so it needs no lock either.
 */
#include "checked_files.h"

#include "base/memory_file.h"
#include "elf/file.h"
#include "elf/headers.h"
#include "elf/outline.h"
#include "object.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ENTRIES = 16381
};

struct label {
    uint64_t hash; /* of the release, the file's status, the outline and the traits */
    uint64_t traits;
};

static uint64_t mix(uint64_t hash, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        if (size - at < sizeof word)
            memcpy(&word, (const char *)bytes + at, size - at);
        else
            memcpy(&word, (const char *)bytes + at, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    return hash;
}

static uint64_t hash_of(const struct stat *status, const void *outline, size_t size,
                        uint64_t traits) {
    const uint64_t parts[] = {status->st_dev,
                              status->st_ino,
                              (uint64_t)status->st_size,
                              (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec,
                              (uint64_t)status->st_mtim.tv_sec,
                              traits};
    return mix(mix(mix(0, BERTH_RELEASE, sizeof BERTH_RELEASE), parts, sizeof parts), outline,
               size);
}

static void make_folders_above(char *path, size_t from) {
    for (char *slash = path + from; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
}

/* Only a file of the user's own; -1 otherwise. */
static int open_entry(const struct stat *of, bool writes, struct stat *status) {
    char path[PATH_MAX];
    const char *base = secure_getenv("XDG_CACHE_HOME");
    bool from_home = !base || base[0] != '/';
    if ((from_home && (!(base = secure_getenv("HOME")) || base[0] != '/')) ||
        snprintf(path, sizeof path, "%s%s/berth/checked/%u", base, from_home ? "/.cache" : "",
                 (unsigned)((of->st_ino + 7919 * of->st_dev) % ENTRIES)) >= PATH_MAX)
        return -1;
    /* Under sudo, HOME may be somebody else's. */
    if (writes && stat(base, status) == 0 && status->st_uid != geteuid())
        return -1;
    if (writes)
        make_folders_above(path, strlen(base));
    int file =
        open(path, (writes ? O_WRONLY | O_CREAT : O_RDONLY) | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
             S_IRUSR | S_IWUSR);
    if (file < 0 || (fstat(file, status) == 0 && status->st_uid == geteuid()))
        return file;
    close(file);
    return -1;
}

static unsigned char *read_entry(const struct stat *of, size_t *size) {
    struct stat status;
    int file = open_entry(of, false, &status);
    if (file < 0)
        return NULL;
    *size = (size_t)status.st_size;
    bool fits = *size > sizeof(struct label) && *size <= LARGEST_OUTLINE + sizeof(struct label);
    unsigned char *bytes = fits ? malloc(*size) : NULL;
    bool is_read = bytes && read(file, bytes, *size) == status.st_size;
    close(file);
    if (is_read)
        return bytes;
    free(bytes);
    return NULL;
}

bool checked_file_recall(struct object *object) {
    char reason[ELF_REASON_SIZE];
    struct label label;
    size_t size = 0;
    unsigned char *bytes = read_entry(&object->status, &size);
    if (!bytes)
        return false;
    memcpy(&label, bytes + (size -= sizeof label), sizeof label);
    if (label.hash != hash_of(&object->status, bytes, size, label.traits) ||
        elf_read_outline(&object->elf, bytes, size, reason) != ELF_USABLE) {
        free(bytes);
        return false;
    }
    object->bytes = bytes;
    object->size = size;
    object->traits = (unsigned)label.traits;
    return true;
}

void checked_file_remember(const struct object *object) {
    struct stat status;
    unsigned char *bytes = malloc(LARGEST_OUTLINE + sizeof(struct label));
    size_t size = bytes ? elf_write_outline(&object->elf, bytes) : 0;
    int file = size ? open_entry(&object->status, true, &status) : -1;
    if (file >= 0) {
        struct label label = {hash_of(&object->status, bytes, size, object->traits),
                              object->traits};
        memcpy(bytes + size, &label, sizeof label);
        if (ftruncate(file, 0) == 0)
            write_fully(file, bytes, size + sizeof label, 0, file_size_limit());
        close(file);
    }
    free(bytes);
}
