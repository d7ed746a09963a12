/* Makes /proc/self/exe mean the program's file, and not the host's, while an executable runs in a
 * context. */
#ifndef BERTH_HOOKS_COMMON_SELF_PATH_H
#define BERTH_HOOKS_COMMON_SELF_PATH_H

#include <stdbool.h>

void self_set_executable(const char *real_path);
/* The executable's file if `path` is /proc/self/exe or another spelling of it, and otherwise `path`
 * itself. */
const char *self_translate(const char *path);
/* self_translate for open() with those flags. NULL, with errno set, if they would write to the
 * running executable. */
const char *self_translate_open(const char *path, int flags);

/* Whether opening a running program's file with those flags fails. It then sets errno. */
bool is_refused_as_running(const char *program, int flags);

#endif
