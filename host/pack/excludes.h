/* The patterns of `exclude` and --exclude, which leave files out of a pack. */
#ifndef BERTH_PACK_EXCLUDES_H
#define BERTH_PACK_EXCLUDES_H

#include "pack.h"

/* Adds the pattern `typed`. If it is a path, it may start from any of `folders`, which end with
 * NULL. `origin` is for messages. */
void excludes_add(struct pack *pack, const char *const *folders, const char *typed,
                  const char *origin);
/* A pattern with a slash is matched against `path`, which may be NULL; any other against `name`. */
bool is_excluded(const struct pack *pack, const char *name, const char *path);
/* Gives up if a pattern has matched nothing and looks like a slip. Otherwise what it was meant to
 * keep out, such as a key, would be shipped. */
void excludes_check(const struct pack *pack);

#endif
