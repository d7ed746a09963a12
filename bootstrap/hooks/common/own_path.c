#include "own_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *environment_value(char *const *environment, const char *name) {
    size_t length = strlen(name);
    for (; length && environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

static bool join(char out[PATH_MAX], const char *folder, size_t length, const char *name) {
    errno = ENAMETOOLONG;
    return length + strlen(name) + 2 < PATH_MAX &&
           stpcpy(stpcpy(mempcpy(out, folder, length), length              ? "/"
                                                       : strchr(name, '/') ? ""
                                                                           : "./"),
                  name);
}

bool find_in_own_path(char *const *environment, const char *name, char found[PATH_MAX]) {
    const char *list = environment_value(environment, "PATH");
    int error = ENOENT;
    if (strchr(name, '/'))
        return join(found, "", 0, name);
    for (list = list ? list : "/bin:/usr/bin"; *name; list += strcspn(list, ":") + 1) {
        struct stat status;
        bool exists = join(found, list, strcspn(list, ":"), name) && stat(found, &status) == 0;
        if (exists && S_ISREG(status.st_mode) && faccessat(AT_FDCWD, found, X_OK, AT_EACCESS) == 0)
            return true;
        error = exists ? EACCES : error;
        if (!list[strcspn(list, ":")])
            break;
    }
    errno = error;
    return false;
}
