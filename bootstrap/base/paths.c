#include "paths.h"

#include "text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
