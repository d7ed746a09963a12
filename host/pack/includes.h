/* [pack] include and exclude, and their options. */
#ifndef BERTH_PACK_INCLUDES_H
#define BERTH_PACK_INCLUDES_H

#include "pack.h"

void read_patterns(struct pack *pack);
/* Comes before anything is taken. */
void make_room_for_includes(struct pack *pack);
void take_includes(struct pack *pack);
/* Takes what matches in the folder, and gives how many do. */
size_t take_matching(struct pack *pack, const char *folder, const char *pattern);

#endif
