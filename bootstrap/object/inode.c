/* Asks for an inode's generation, or else maps a page of the file. The generation comes first since
 * it is cheaper, and lets a deleted file's space go and its disk be unmounted. */
#include "inode.h"

#include <linux/fs.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

struct inode_use inode_use_begin(int file, bool will_be_mapped) {
    struct inode_use use = {0};
    ioctl(file, FS_IOC_GETVERSION, &use.generation);
    if (use.generation || will_be_mapped)
        return use;
    void *hold = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
    return (struct inode_use){.hold = hold == MAP_FAILED ? NULL : hold};
}

void inode_use_end(struct inode_use use) {
    if (use.hold)
        munmap(use.hold, 1);
}
