/* Walks and removes folders by descriptor, without following links. The stub uses this too. */
#ifndef BERTH_PACK_FOLDERS_H
#define BERTH_PACK_FOLDERS_H

#include <stdbool.h>

/* Returns -1 for anything but a folder, even for a link to one. */
int folder_open(int parent, const char *name);
/* Calls `visit` for each name. False if any of those calls returns false, or if the folder cannot
 * be read. */
bool folder_each(int folder, bool (*visit)(int folder, const char *name, void *user), void *user);
bool remove_content(int folder);
/* Removes a file, or a folder with all that it holds. */
bool remove_whole(int parent, const char *name);

#endif
