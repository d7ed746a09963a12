/* Puts a pack at its output path, whole or not at all. It also opens and recognizes existing
 * packs. */
#ifndef BERTH_PACK_OUTPUT_H
#define BERTH_PACK_OUTPUT_H

#include "pack.h"

/* Checks the output, and returns its path with the links followed. It gives up on anything of the
 * wrong kind there, and on a folder that is neither empty nor an untouched pack. */
char *output_prepare(const char *given, bool is_folder);
/* Whether the path is an earlier pack that the output replaces, or what a killed command has left.
 */
bool is_output(const struct pack *pack, const char *path);
/* Gives up if the output would replace that input. An earlier pack at the output does not count as
 * an input. */
void output_must_spare(const struct pack *pack, const char *path);
void output_pack(const struct pack *pack, bool is_folder);
/* Unpacks the open pack `file` into a folder pack. `name` is for messages. */
void output_unpacked(const char *output, const char *name, int file);
/* The name of the program in a pack that is a folder, or NULL. The caller frees it. */
char *name_of_folder_pack(const char *folder);
bool is_pack(const char *path);
/* Opens a pack and reads its note. Gives up unless the note is good. */
int open_pack(const char *path, struct note *note);

#endif
