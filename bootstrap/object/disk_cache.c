/* An entry is the file KIND/PLACE in the user's cache folder. It has the bytes and then a **seal**,
 * which is a hash of the key, berth's release and the bytes. */
#include "disk_cache.h"

#include "base/memory_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_ENTRY = 256 << 10,
    LONGEST_NAME = 32 /* "/KIND/PLACE" */
};

static uint64_t seal_of(struct disk_entry entry, const void *bytes, size_t size) {
    return hash_add(hash_add(entry.key, BERTH_RELEASE, sizeof BERTH_RELEASE), bytes, size);
}

static void make_folders_above(char *path, size_t from) {
    for (char *slash = path + from; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
}

/* Whether the first `length` bytes name another user's folder. Under sudo, HOME may be one. */
static bool is_somebody_elses(char *path, size_t length) {
    struct stat status;
    path[length] = '\0';
    bool is = stat(path, &status) == 0 && status.st_uid != geteuid();
    path[length] = '/';
    return is;
}

/* Opens the entry's file. Gives -1 on failure, and for a file that is not the user's own. */
static int open_entry(struct disk_entry entry, bool writes, struct stat *status) {
    char path[PATH_MAX / 2];
    size_t base = user_cache_folder(path, sizeof path - LONGEST_NAME);
    if (!base || (writes && is_somebody_elses(path, base)))
        return -1;
    snprintf(path + strlen(path), LONGEST_NAME, "/%s/%u", entry.kind, entry.place);
    if (writes)
        make_folders_above(path, base);
    int file =
        open(path, (writes ? O_WRONLY | O_CREAT : O_RDONLY) | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
             S_IRUSR | S_IWUSR);
    if (file < 0 || (fstat(file, status) == 0 && status->st_uid == geteuid()))
        return file;
    close(file);
    return -1;
}

void *disk_cache_read(struct disk_entry entry, size_t *size) {
    struct stat status;
    uint64_t seal = 0;
    int file = open_entry(entry, false, &status);
    if (file < 0)
        return NULL;
    *size = (size_t)status.st_size - sizeof seal;
    char *bytes = *size <= LARGEST_ENTRY ? malloc(*size + sizeof seal) : NULL;
    bool is_read = bytes && read(file, bytes, *size + sizeof seal) == status.st_size;
    close(file);
    if (is_read && memcpy(&seal, bytes + *size, sizeof seal) &&
        seal == seal_of(entry, bytes, *size))
        return bytes;
    free(bytes);
    return NULL;
}

void disk_cache_write(struct disk_entry entry, const void *bytes, size_t size) {
    struct stat status;
    uint64_t seal = seal_of(entry, bytes, size);
    int file = size <= LARGEST_ENTRY ? open_entry(entry, true, &status) : -1;
    if (file < 0)
        return;
    if (ftruncate(file, 0) == 0 && write_fully(file, bytes, size, 0, file_size_limit()))
        write_fully(file, &seal, sizeof seal, (off_t)size, file_size_limit());
    close(file);
}
