/* What /proc/self/exe stands for while an executable has the process. */
#ifndef BERTH_HOOKS_COMMON_SELF_PATH_H
#define BERTH_HOOKS_COMMON_SELF_PATH_H

#include <stdbool.h>

void self_set_executable(const char *real_path);
/* The executable's file for a path that means the process's own, and otherwise `path` itself. */
const char *self_translate(const char *path);
/* The same for open's flags. NULL, with errno set, for writing to the file, which is running. */
const char *self_translate_open(const char *path, int flags);

/* Whether opening a running program's file with those flags fails. It then sets errno. */
bool is_refused_as_running(const char *program, int flags);

#endif
