/* What `exclude` and --exclude leave out of a pack. */
#ifndef BERTH_PACK_EXCLUDES_H
#define BERTH_PACK_EXCLUDES_H

#include "pack.h"

/* A path in it starts from any of the folders, which end with NULL. `origin` is for messages. */
void excludes_add(struct pack *pack, const char *const *folders, const char *typed,
                  const char *origin);
/* `path` may be NULL. */
bool is_excluded(const struct pack *pack, const char *name, const char *path);
/* Gives up if one has matched nothing and looks like a slip, since what it was meant to keep out,
 * such as a key, would be shipped. */
void excludes_check(const struct pack *pack);

#endif
