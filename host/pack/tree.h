/* The tree of a pack's files, folders and links, by place. Adding an entry adds the folders above
 * it. */
#ifndef BERTH_PACK_TREE_H
#define BERTH_PACK_TREE_H

#include "pack.h"

struct pack_entry *tree_find(const struct pack *pack, const char *place);
/* These four take `place` over, and give the entry that is there already, if any. */
struct pack_entry *tree_add_folder(struct pack *pack, char *place);
struct pack_entry *tree_add_file(struct pack *pack, char *place, const char *source);
struct pack_entry *tree_add_link(struct pack *pack, char *place, const char *target_place);
/* The bytes are copied, and replace those of a file. `source` says where they are from. */
struct pack_entry *tree_add_bytes(struct pack *pack, char *place, const char *source,
                                  const void *bytes, size_t size);
/* Takes a link and those that it leads to. Gives the path at their end, which the caller frees. */
char *tree_take_links(struct pack *pack, const char *path);
/* Takes a file to its own place, or a link with what it leads to. Gives the file. */
struct pack_entry *tree_take_file(struct pack *pack, const char *path);
/* Takes a file, a link or a whole folder, but for what is excluded. */
void tree_take_all(struct pack *pack, const char *path);
/* Visits each entry. A folder comes just before what it holds. */
void tree_walk(const struct pack *pack, void (*visit)(struct pack_entry *entry, void *user),
               void *user);

#endif
