/* Remembering how a process was started, so that the same start need not be worked out again. While
 * one is worked out, each file that it depends on is noted. All this does nothing unless the thread
 * has called berth_start_again. */
#ifndef BERTH_OBJECT_STARTS_H
#define BERTH_OBJECT_STARTS_H

/* berth_start_again. */
void start_again(const char *const *key, const char *const *arguments);
/* Before the file is looked at. It need not exist. */
void start_depends_on(const char *path);
void start_depends_on_real_path(const char *path, const char *real);
/* It depends on more than can be noted, or has turned out to be no start of a process. */
void start_forget(void);
/* `added` follows the present environment. Both lists end with NULL. */
void start_remember(const char *path, char *const *argv, char *const *added);

#endif
