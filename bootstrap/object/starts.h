/* Remembering how a process was started, so that the same start need not be worked out again. While
 * one is worked out, each file that it depends on is noted. All this does nothing unless the thread
 * has called berth_start_again. */
#ifndef BERTH_OBJECT_STARTS_H
#define BERTH_OBJECT_STARTS_H

/* Implements berth_start_again. If the start is remembered and nothing has changed, it replaces the
 * process and does not return. */
void start_again(const char *const *key, const char *const *arguments);
/* Notes that the start depends on the file, which need not exist. Call it before looking at the
 * file, so that a change in between is seen as a change. */
void start_depends_on(const char *path);
/* Notes that the start depends on `path` resolving to `real`. */
void start_depends_on_real_path(const char *path, const char *real);
/* Gives up remembering this start: it depends on more than can be noted, or has turned out not to
 * be the start of a process. */
void start_forget(void);
/* Stores the start with its notes. `added` has the variables that follow the present environment.
 * Both lists end with NULL. */
void start_remember(const char *path, char *const *argv, char *const *added);

#endif
