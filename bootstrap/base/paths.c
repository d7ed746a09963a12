/* Shortens and compares paths, and finds a real path with one openat2 where it is real already. */
#include "paths.h"

#include "machine.h"
#include "text.h"
#include "tools.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

const char *path_for_people(const char *path) {
    int error = errno;
    char *here = getcwd(NULL, 0); /* on the heap, since the caller's stack may be small */
    size_t length = here ? strlen(here) : 0;
    bool below = length > 1 && starts_with(path, here) && path[length] == '/' && path[length + 1];
    free(here);
    errno = error;
    return below ? path + length + 1 : path;
}

bool is_same_file(const char *one, const char *other) {
    struct stat a;
    struct stat b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool is_plainly_spelled(const char *path) {
    return path[0] == '/' && !strstr(path, "//") && !strstr(path, "/./") && !strstr(path, "/../");
}

/* The system call bypasses libc. In a pack, libc's calls are redirected to the packed copy, which
 * would follow the links on the way and so hide them. valgrind 3.19 does not know openat2, and
 * would print a warning. */
static bool leads_through_no_link(const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    if (running_on_valgrind())
        return false;
    long file = system_call_with(SYS_openat2, (uintptr_t[6]){(uintptr_t)AT_FDCWD, (uintptr_t)path,
                                                             (uintptr_t)&how, sizeof how});
    if (file >= 0)
        close((int)file);
    return file >= 0;
}

/* realpath walks the path anew for each name in it, which takes a twentieth of a first load. Most
 * paths are real already, and one walk shows that. */
char *real_path_of_file(const char *path) {
    if (is_plainly_spelled(path) && leads_through_no_link(path))
        return strdup(path);
    return realpath(path, NULL);
}
