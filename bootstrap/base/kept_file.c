#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUDGET = 128
};

static atomic_int kept_count;

bool descriptor_keep(struct descriptor *descriptor) {
    struct stat status;
    if (descriptor->kept)
        return true;
    /* At 0, 1 or 2 it would pass for a standard stream that the host has closed. */
    if (descriptor->number <= STDERR_FILENO || fstat(descriptor->number, &status) != 0)
        return false;
    if (atomic_fetch_add(&kept_count, 1) >= BUDGET) {
        atomic_fetch_sub(&kept_count, 1);
        return false;
    }
    *descriptor = (struct descriptor){descriptor->number, true, status.st_dev, status.st_ino};
    return true;
}

bool descriptor_is_open(const struct descriptor *descriptor) {
    struct stat status;
    if (!descriptor->kept)
        return descriptor->number >= 0;
    return fstat(descriptor->number, &status) == 0 && status.st_dev == descriptor->device &&
           status.st_ino == descriptor->inode;
}

void descriptor_close(struct descriptor *descriptor) {
    if (descriptor_is_open(descriptor))
        close(descriptor->number);
    if (descriptor->kept)
        atomic_fetch_sub(&kept_count, 1);
    *descriptor = NO_DESCRIPTOR;
}

/* Without MFD_EXEC: vm.memfd_noexec forbids execve of such a file, not mapping it as code. */
int memory_file_create(const char *name) {
    char label[128];
    snprintf(label, sizeof label, "berth:%s", name);
    int descriptor = memfd_create(label, MFD_CLOEXEC);
    if (descriptor < 0 || fchmod(descriptor, S_IRUSR | S_IWUSR) == 0)
        return descriptor;
    int error = errno;
    close(descriptor);
    errno = error;
    return -1;
}

bool write_fully(int descriptor, const void *bytes, size_t size, off_t offset) {
    while (size) {
        ssize_t written = pwrite(descriptor, bytes, size, offset);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        bytes = (const char *)bytes + written;
        size -= (size_t)written;
        offset += written;
    }
    return true;
}
