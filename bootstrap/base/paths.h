/* Paths in searches and in messages. */
#ifndef BERTH_BASE_PATHS_H
#define BERTH_BASE_PATHS_H

#include <errno.h>
#include <stdbool.h>

/* Tells a failure to look from a path that leads to nothing usable. After such a failure a search
 * has to stop, since going on could find another library of the same name. */
static inline bool is_failure_to_look(int error) {
    return error != ENOENT && error != ENOTDIR && error != EACCES && error != EPERM &&
           error != ELOOP && error != ENAMETOOLONG && error != ENXIO && error != ENODEV;
}
/* The file as the user would write it: relative to the current folder if it lies below. */
const char *path_for_people(const char *path);
/* False if either cannot be examined. */
bool is_same_file(const char *one, const char *other);
/* As realpath(path, NULL), for what is no folder. */
char *real_path_of_file(const char *path);

#endif
