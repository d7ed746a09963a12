/* Memory files come from memfd_create, under a name that begins with "berth:". Writes use
 * pwrite. */
#include "memory_file.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* MFD_EXEC is not needed: vm.memfd_noexec forbids an execve of such a file, but not mapping it as
 * code. */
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

uint64_t file_size_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

bool write_fully(int descriptor, const void *bytes, size_t size, off_t offset, uint64_t limit) {
    if (size && (uint64_t)offset + size > limit) {
        errno = EFBIG;
        return false;
    }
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
