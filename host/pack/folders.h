/* Walking and removing folders by descriptor, without following links. The stub uses this too. */
#ifndef BERTH_PACK_FOLDERS_H
#define BERTH_PACK_FOLDERS_H

#include <stdbool.h>

/* -1 if it is no folder. */
int folder_open(int parent, const char *name);
/* Calls the function for each name. False if it has for any, or if the folder cannot be read. */
bool folder_each(int folder, bool (*visit)(int folder, const char *name, void *user), void *user);
bool remove_content(int folder);
/* A file, or a folder with all that it has. */
bool remove_whole(int parent, const char *name);

#endif
