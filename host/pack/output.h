/* Putting a pack where it belongs, whole or not at all. It is made in a folder beside that place,
 * which goes however the command ends, short of SIGKILL. */
#ifndef BERTH_PACK_OUTPUT_H
#define BERTH_PACK_OUTPUT_H

#include "pack.h"

/* Refuses an output that would take the place of something else than a pack, if that is a folder.
 * Gives its path, as in_real_folder does. */
char *output_prepare(const char *given, bool is_folder);
/* Whether the path is an earlier pack that the output replaces, or what a killed command has left.
 */
bool is_output(const struct pack *pack, const char *path);
/* Gives up if that file would be lost. An earlier pack there may be looked at, and go. */
void output_must_spare(const struct pack *pack, const char *path);
void output_pack(const struct pack *pack, bool is_folder);
/* Makes the folder from a pack of one file. */
void output_unpacked(const char *output, const char *name, int file);
/* The name of the program in a pack that is a folder, or NULL. The caller frees it. */
char *name_of_folder_pack(const char *folder);
bool is_pack(const char *path);
/* Gives up unless it is a good one. */
int open_pack(const char *path, struct note *note);

#endif
