/* Finds the changes that a trial link of a new version would not show. has_broken_module and
 * has_stale_code look at the files that have changed after `since`, and print what they find. */
#ifndef BERTH_WATCH_STALE_H
#define BERTH_WATCH_STALE_H

#include "app.h"

#include <berth.h>
#include <stdbool.h>
#include <time.h>

bool has_changed(const char *path, struct timespec since);
/* Whether a module of the old version, perhaps one that it has opened itself, is now unusable. */
bool has_broken_module(const struct app *app, berth_context *context, struct timespec since);
/* Whether a shared library or a loader module has changed. A process loads those only once. */
bool has_stale_code(const struct app *app, berth_context *context, struct timespec since);

#endif
