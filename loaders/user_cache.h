/* What all of berth's caches on disk share: their folder, and the hash that guards their entries.
 * A pack's hash is part of its format, and so is another. */
#ifndef BERTH_LOADERS_USER_CACHE_H
#define BERTH_LOADERS_USER_CACHE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Writes the path of berth's folder in the user's cache, which need not exist. Gives the length of
 * the part that a variable has named; 0 if the user has no cache, or the path does not fit. */
size_t user_cache_folder(char *path, size_t room);

/* Begin with 0. Each step can be undone, so a change to any one word always changes the result. */
uint64_t hash_add(uint64_t hash, const void *bytes, size_t size);

#endif
