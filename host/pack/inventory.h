/* The inventory lists what berth has written into a folder of a pack's files. It is the pack's last
 * file. It shows which files are missing or cut short, and tells berth's own files, which it may
 * delete, from those that the app has written or changed. The stub uses this too. */
#ifndef BERTH_PACK_INVENTORY_H
#define BERTH_PACK_INVENTORY_H

#include "archive.h"

#include <sys/stat.h>

#define INVENTORY_NAME ".berth-inventory"

/* The inventory begins with its own size, in 64 bits, and these records follow. First come the
 * files that a start needs, then the other files and the links, and last the folders, each before
 * the one it is in. */
struct inventory_item {
    uint64_t size; /* of a folder: 1 if other items lie in it, or 0 */
    uint64_t hash;
    uint16_t kind;      /* enum entry_kind */
    uint16_t is_taken;  /* the app has put something shorter there, which is not to be mended */
    uint32_t path_size; /* of what follows, with its NUL and padding to a multiple of 8 */
};

/* What the inventory has for a file's bytes or a link's text. */
uint64_t inventory_hash(const struct hash *content);

/* Opens a folder's inventory. -1 if that is missing or cut short. */
int inventory_open(int folder, int flags);
int inventory_open_with_status(int folder, int flags, struct stat *status);

/* Calls `visit` with each item and its offset in the file, until `visit` returns false. True if all
 * items have been visited. */
typedef bool inventory_visitor(const struct inventory_item *item, const char *path, uint64_t offset,
                               void *user);
bool inventory_each(int inventory, inventory_visitor *visit, void *user);

/* Whether the item is in the folder exactly as berth has written it. */
bool inventory_is_unchanged(int folder, const struct inventory_item *item, const char *path);
/* Removes each unchanged item, and then the inventory. Whatever else the folder holds stays. */
void inventory_remove_own(int folder);

#endif
