/* Keeping /etc/ld.so.cache mapped between requests. A request takes the mapping for itself and
 * puts it back, so there is no lock for a fork to inherit. */
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void cache_file_free(struct cache_file *file) {
    if (file)
        munmap(file->bytes, (size_t)file->status.st_size);
    free(file);
}

static struct cache_file *map_file(void) {
    struct cache_file *file = malloc(sizeof *file);
    int descriptor = file ? open(LD_CACHE_FILE, O_RDONLY | O_CLOEXEC) : -1;
    bool mapped = descriptor >= 0 && fstat(descriptor, &file->status) == 0 &&
                  (file->bytes = mmap(NULL, (size_t)file->status.st_size, PROT_READ, MAP_PRIVATE,
                                      descriptor, 0)) != MAP_FAILED;
    int error = errno;
    if (descriptor >= 0)
        close(descriptor);
    if (!mapped)
        free(file);
    errno = error;
    return mapped ? file : NULL;
}

/* ldconfig renames a new file into place, so a new cache has another inode. It cannot get the old
 * inode's number, since the mapping keeps that in use. */
static bool is_current(const struct cache_file *file) {
    struct stat now;
    return stat(LD_CACHE_FILE, &now) == 0 && now.st_dev == file->status.st_dev &&
           now.st_ino == file->status.st_ino && now.st_size == file->status.st_size;
}

struct cache_file *cache_file_take(cache_slot *slot) {
    struct cache_file *file = atomic_exchange(slot, NULL);
    if (file && is_current(file))
        return file;
    cache_file_free(file);
    return map_file();
}

void cache_file_put(cache_slot *slot, struct cache_file *file) {
    cache_file_free(atomic_exchange(slot, file));
}
