/* Recognises the three spellings of /proc/self/exe by their text. There is one executable for the
 * whole process, since it is set only by a run that has been handed the process. */
#include "self_path.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Atomic(const char *) executable;

void self_set_executable(const char *real_path) {
    executable = real_path;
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

/* The kernel refuses with ETXTBSY to write to a running program, but knows only of the host's file.
 * A lack of permission is reported first, with eaccess's errno. */
bool is_refused_as_running(const char *program, int flags) {
    bool makes_new = (flags & O_CREAT) && (flags & O_EXCL);
    bool writes = !(flags & O_PATH) && ((flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC));
    if (!writes || makes_new || (flags & (O_DIRECTORY | O_NOFOLLOW)))
        return false;
    if (eaccess(program, W_OK) == 0)
        errno = ETXTBSY;
    return true;
}

const char *self_translate_open(const char *path, int flags) {
    if ((flags & O_NOFOLLOW) || !is_self(path))
        return path;
    return is_refused_as_running(executable, flags) ? NULL : executable;
}
