/* The parts of berth run --watch. */
#ifndef BERTH_WATCH_H
#define BERTH_WATCH_H

#include "host.h"

#include <time.h>

/* changes.c. Files that may not exist yet, followed with inotify. */
bool changes_open(void);
/* Any thread may call this. */
void changes_follow(const char *path);
/* Waits for a change, and then for the writes to settle. Gives the file's name. */
const char *changes_wait(void);

/* stale.c. Both say what they find, among the files that have changed since that time. */
/* Whether a module of the old version, perhaps one that it has opened itself, is now unusable. */
bool has_broken_module(const struct app *app, berth_context *context, struct timespec since);
/* Whether a shared library or a loader module has changed. */
bool has_stale_code(const struct app *app, berth_context *context, struct timespec since);

/* restart.c */
/* Notes how the process was started, before any program has changed that. */
void restart_prepare(void);
/* Starts the command afresh in this process. */
_Noreturn void restart(char **command);

#endif
