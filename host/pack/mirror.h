/* A pack that takes data from the system has a **mirror**: a folder in which each such file lies at
 * its own path. The stub leads the program's paths there. The app's own folder is never in it, so a
 * path into that folder still means the user's files. */
#ifndef BERTH_HOST_PACK_MIRROR_H
#define BERTH_HOST_PACK_MIRROR_H
#include "pack.h"

#include <stdbool.h>

/* Whether it lies in one of the folders for installed software, such as /usr or /opt. */
bool is_system_path(const char *path);
bool is_below_any(const char *path, const struct strings *folders);

/* These two change places, so they come before any is given. */
void mirror_enable(struct pack *pack);
void mirror_add(struct pack *pack, const char *real);

bool is_mirrored(const struct pack *pack, const char *path);
/* Takes the links and folders that a path passes through, as it is written. */
void mirror_take_way(struct pack *pack, const char *path);
/* Comes once all is taken. */
void mirror_finish(struct pack *pack);

#endif
