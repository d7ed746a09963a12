/* Where a file lies in a pack. Files keep their relative positions, since programs find their data
 * that way: the app's under app/, those beside it under near/LEVELS/, and the rest under system/.
 */
#ifndef BERTH_PACK_PLACES_H
#define BERTH_PACK_PLACES_H

#include "pack.h"

/* What follows the folder and its slash; "" for the folder itself; NULL if the path is not in it.
 */
const char *path_below(const char *path, const char *folder);
/* The path with the links in its folder followed, but not one at its end; NULL if there is none. */
char *in_real_folder(const char *path);
/* For a path from in_real_folder. The caller frees each of these. */
char *place_of(const struct pack *pack, const char *path);
/* The text of a link at one place that leads to the other. */
char *relative_place(const char *from, const char *to);
/* The real file behind an entry that has one. */
char *source_of(const struct pack *pack, const struct pack_entry *entry);

#endif
