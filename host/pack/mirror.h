/* Decides what goes into a pack's **mirror**: a folder in which each file that is taken from the
 * system lies at its own path. The stub leads the program's paths there. The app's own folder is
 * never in it, so a path into that folder still means the user's files. */
#ifndef BERTH_HOST_PACK_MIRROR_H
#define BERTH_HOST_PACK_MIRROR_H
#include "pack.h"

#include <stdbool.h>

/* Whether the path lies in one of the folders for installed software, such as /usr or /opt. */
bool is_system_path(const char *path);
bool is_below_any(const char *path, const struct strings *folders);

/* These two change what place_of returns, so they come before any file is taken. */
void mirror_enable(struct pack *pack);
void mirror_add(struct pack *pack, const char *real);

bool is_mirrored(const struct pack *pack, const char *path);
/* Takes the links and folders that a path passes through, as it is written. */
void mirror_take_way(struct pack *pack, const char *path);
/* Adds the last links, and marks the partial folders. Call it once every file is taken. */
void mirror_finish(struct pack *pack);

#endif
