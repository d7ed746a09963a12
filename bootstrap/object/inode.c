/* Asks for an inode's generation, and holds a file by mapping one page of it. The generation comes
 * first, since it is cheaper. */
#include "inode.h"

#include "base/lock_files.h"
#include "object.h"
#include "writers.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

static bool lacks_hold(const struct object *object) {
    return object->wanted_snapshot && !object->generation && !object->hold;
}

/* The page lies past the file's end, since programs take the line of /proc/self/maps with offset 0
 * for a library's start. Two loads may do this at once. A file that cannot be mapped goes without.
 */
static void hold(struct object *object, int file) {
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, OBJECT_MAX_SIZE);
    if (page != MAP_FAILED && !atomic_compare_exchange_strong(&object->hold, &(void *){NULL}, page))
        munmap(page, 1);
}

void inode_note(struct object *object, int file) {
    ioctl(file, FS_IOC_GETVERSION, &object->generation);
    if (lacks_hold(object))
        hold(object, file);
}

bool inode_hold_again(struct object *object) {
    struct stat status;
    if (!lacks_hold(object))
        return true;
    int file = open(object->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return false;
    bool is_same = fstat(file, &status) == 0 && file_status_is_same(&object->status, &status);
    if (is_same)
        hold(object, file);
    close_sparing_locks(file);
    return is_same;
}

void inode_let_go(struct object *object) {
    void *page = atomic_exchange(&object->hold, NULL);
    if (page)
        munmap(page, 1);
}

bool object_is_same_file(const struct object *a, const struct object *b) {
    bool generations_agree = !a->generation || !b->generation || a->generation == b->generation;
    return a == b || (!a->from_bytes && !b->from_bytes && a->status.st_dev == b->status.st_dev &&
                      a->status.st_ino == b->status.st_ino && generations_agree);
}
