/* Printing what a pack has and needs, for people or as JSON. */
#ifndef BERTH_PACK_LISTING_H
#define BERTH_PACK_LISTING_H

#include "pack.h"

/* With where each file is from. */
void list_new_pack(const struct pack *pack, bool as_json);
/* A file or a folder. Nothing is printed of a file that is damaged. */
void list_pack(const char *path, bool as_json);

#endif
