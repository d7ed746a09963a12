/* Tells a file from a later one that has the same inode number. A file system may give a number out
 * again once the file is deleted and nothing has it open or mapped. ld.so's mapping prevents that,
 * but a snapshot does not. A program that compiles, loads and deletes one library after another
 * would get the first every time. */
#ifndef BERTH_OBJECT_INODE_H
#define BERTH_OBJECT_INODE_H

#include <stdbool.h>

/* It starts zeroed. */
struct inode_use {
    long generation; /* differs between the files that have had one number; 0 if unknown */
    void *hold;      /* a mapping that keeps the number in use; or NULL */
};

/* Notes the file's generation. If it has none, as on an overlay, and the caller will not map the
 * file itself, this holds it until inode_use_end. */
struct inode_use inode_use_begin(int file, bool will_be_mapped);
void inode_use_end(struct inode_use use);

/* For two files with one device and inode number: whether they are the same file. */
static inline bool inode_use_is_same(struct inode_use a, struct inode_use b) {
    return !a.generation || !b.generation || a.generation == b.generation;
}

#endif
