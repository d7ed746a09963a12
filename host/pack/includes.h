/* Reads the patterns of [pack] and of --include and --exclude, and takes what is included. */
#ifndef BERTH_PACK_INCLUDES_H
#define BERTH_PACK_INCLUDES_H

#include "pack.h"

void read_patterns(struct pack *pack);
/* Widens app/ and the mirror to hold what is included. That changes places, so it comes before
 * anything is taken. */
void make_room_for_includes(struct pack *pack);
void take_includes(struct pack *pack);
/* Takes what matches in the folder, and returns the number of matches. */
size_t take_matching(struct pack *pack, const char *folder, const char *pattern);

#endif
