/* Searching the PATH of another environment than libc's, as execvp and posix_spawnp would. */
#ifndef BERTH_HOOKS_COMMON_OWN_PATH_H
#define BERTH_HOOKS_COMMON_OWN_PATH_H

#include <limits.h>
#include <stdbool.h>

/* The value of a variable in a list of NAME=VALUE strings, which may be NULL; or NULL. */
char *environment_value(char *const *environment, const char *name);
/* Gives a path with a slash, or sets errno. It is async-signal-safe. */
bool find_in_own_path(char *const *environment, const char *name, char found[PATH_MAX]);

#endif
