#include "self_path.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Atomic(const char *) executable;
static _Atomic(const char *) started_as;

void self_set_executable(const char *real_path, const char *as_started) {
    executable = real_path;
    started_as = as_started;
}

const char *self_started_as(void) {
    return started_as;
}

static bool is_self(const char *path) {
    char by_number[32];
    if (!path || !executable || !starts_with(path, "/proc/"))
        return false;
    snprintf(by_number, sizeof by_number, "/proc/%d/exe", getpid());
    return strcmp(path, "/proc/self/exe") == 0 || strcmp(path, "/proc/thread-self/exe") == 0 ||
           strcmp(path, by_number) == 0;
}

const char *self_translate(const char *path) {
    return is_self(path) ? executable : path;
}

/* The kernel guards only the host's file against writing. */
const char *self_translate_open(const char *path, int flags) {
    bool makes_new = (flags & O_CREAT) && (flags & O_EXCL);
    bool writes = !(flags & O_PATH) && ((flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC));
    if ((flags & O_NOFOLLOW) || !is_self(path))
        return path;
    if (!writes || makes_new || (flags & O_DIRECTORY))
        return executable;
    if (eaccess(executable, W_OK) == 0)
        errno = ETXTBSY;
    return NULL;
}
