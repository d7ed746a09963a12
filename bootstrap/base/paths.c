#include "paths.h"

#include "text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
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
