/* Telling a path that leads to nothing usable from a failure to look. After such a failure a
 * search has to stop, since going on could find another library of the same name. */
#ifndef BERTH_FILE_ERRORS_H
#define BERTH_FILE_ERRORS_H

#include <errno.h>
#include <stdbool.h>

static inline bool is_failure_to_look(int error) {
    return error != ENOENT && error != ENOTDIR && error != EACCES && error != EPERM &&
           error != ELOOP && error != ENAMETOOLONG && error != ENXIO && error != ENODEV;
}

#endif
