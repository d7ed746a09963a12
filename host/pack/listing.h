/* Prints what a pack holds and needs, as text or as JSON. */
#ifndef BERTH_PACK_LISTING_H
#define BERTH_PACK_LISTING_H

#include "pack.h"

/* The report of a pack that has just been made, with each file's source. */
void list_new_pack(const struct pack *pack, bool as_json);
/* Lists an existing pack, which is a file or a folder. Nothing is printed for a damaged file. */
void list_pack(const char *path, bool as_json);

#endif
