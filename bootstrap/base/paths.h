/* Helpers for paths: judging a failed lookup, shortening a path for a message, and finding which
 * file a path names. */
#ifndef BERTH_BASE_PATHS_H
#define BERTH_BASE_PATHS_H

#include <errno.h>
#include <stdbool.h>

/* Whether errno means that the lookup itself has failed, and not that the path leads to nothing
 * usable. A search has to stop at such a failure, since going on could find another library of the
 * same name. */
static inline bool is_failure_to_look(int error) {
    return error != ENOENT && error != ENOTDIR && error != EACCES && error != EPERM &&
           error != ELOOP && error != ENAMETOOLONG && error != ENXIO && error != ENODEV;
}
/* The file as the user would write it: relative to the current folder if it lies below. */
const char *path_for_people(const char *path);
/* False also if either path cannot be examined. */
bool is_same_file(const char *one, const char *other);
/* As realpath(path, NULL), but quicker. The path must not name a folder. */
char *real_path_of_file(const char *path);

#endif
