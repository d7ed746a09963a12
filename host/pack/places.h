/* Maps a file's path to its place in a pack. The app's files and the included ones keep their
 * relative positions under app/, since programs find their data that way. Other files near those
 * lie under near/LEVELS/, so that the names of the folders above do not count. The rest lie under
 * system/. */
#ifndef BERTH_PACK_PLACES_H
#define BERTH_PACK_PLACES_H

#include "pack.h"

/* What follows the folder and its slash; "" for the folder itself; NULL if the path is not in it.
 */
const char *path_below(const char *path, const char *folder);
/* The path with the links in its folder followed, but not one at its end; NULL if there is none. */
char *in_real_folder(const char *path);
/* Makes a pattern absolute, with any wildcards in the folder's own path escaped. */
char *pattern_in(const char *folder, const char *pattern);
/* The place of a path from in_real_folder. The caller frees it, as with each `char *` here. */
char *place_of(const struct pack *pack, const char *path);
/* The place that the path would have if the pack had no mirror. */
char *place_beside_app(const struct pack *pack, const char *path);
/* Raises `top` until app/ holds that path too, but to "/" only if `may_be_slash`. That changes
 * every place, so it comes before any file is taken. */
void raise_top(struct pack *pack, const char *path, bool may_be_slash);
bool is_in_root(const struct pack *pack, const struct pack_entry *entry);
/* The text of a link at one place that leads to the other. */
char *relative_place(const char *from, const char *to);
/* The real file behind an entry that has one. */
char *source_of(const struct pack *pack, const struct pack_entry *entry);

#endif
