#include "paths.h"

#include "text.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

const char *path_for_people(const char *path) {
    char here[PATH_MAX];
    size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    bool below = length > 1 && starts_with(path, here) && path[length] == '/' && path[length + 1];
    return below ? path + length + 1 : path;
}
