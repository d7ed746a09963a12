/* Reads folders with getdents64 into a buffer on the stack. It makes system calls and allocates
 * nothing, so that the stub and a signal handler can use it. */
#include "folders.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

int folder_open(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool folder_each(int folder, bool (*visit)(int folder, const char *name, void *user), void *user) {
    uint64_t records[256];
    bool all = true;
    ssize_t size = lseek(folder, 0, SEEK_SET);
    while (size >= 0 && (size = getdents64(folder, records, sizeof records)) > 0)
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *each = (const void *)((const char *)records + at);
            at += each->d_reclen;
            if (strcmp(each->d_name, ".") != 0 && strcmp(each->d_name, "..") != 0)
                all &= visit(folder, each->d_name, user);
        }
    return all && size == 0;
}

static bool remove_one(int folder, const char *name, void *unused) {
    (void)unused;
    return remove_whole(folder, name);
}

bool remove_content(int folder) {
    return folder_each(folder, remove_one, NULL);
}

bool remove_whole(int parent, const char *name) {
    if (unlinkat(parent, name, 0) == 0)
        return true;
    int folder = folder_open(parent, name);
    if (folder < 0)
        return false;
    remove_content(folder);
    close(folder);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}
