/* What /proc/self/exe stands for while an executable runs in a context. */
#ifndef BERTH_HOOKS_COMMON_SELF_PATH_H
#define BERTH_HOOKS_COMMON_SELF_PATH_H

/* NULL gives it back to the host. */
void self_set_executable(const char *real_path, const char *as_started);
/* The path that exec would have been given, or NULL. */
const char *self_started_as(void);
/* The executable's file for a path that means the process's own, and otherwise `path` itself. */
const char *self_translate(const char *path);
/* The same for open's flags. NULL, with errno set, for writing to the file, which is running. */
const char *self_translate_open(const char *path, int flags);

#endif
