/* Tells a file from a later one that has the same inode number. A file system may give a number out
 * again once the file is deleted and nothing has it open or mapped. ld.so's mapping prevents that,
 * but a snapshot does not. A program that compiles, loads and deletes one library after another
 * would get the first every time.
 *
 * The inode's generation tells them apart. Where there is none, as on an overlay, a snapshot
 * **holds** its file for as long as it is in use, so that the number stays taken. */
#ifndef BERTH_OBJECT_INODE_H
#define BERTH_OBJECT_INODE_H

#include <stdbool.h>

struct object;

/* Notes the generation of the file that the object is being read from, or holds that file. */
void inode_note(struct object *object, int file);
/* Holds the file of a cached object again, if it needs that. False if the file has changed. */
bool inode_hold_again(struct object *object);
void inode_let_go(struct object *object);

bool object_is_same_file(const struct object *a, const struct object *b);

#endif
