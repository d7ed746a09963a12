/* What all of berth's caches on disk share: their folder, and the hash that guards their entries.
 * Packs do not use this hash, since theirs is part of their file format. */
#ifndef BERTH_LOADERS_USER_CACHE_H
#define BERTH_LOADERS_USER_CACHE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Writes the path of berth's folder in the user's cache, which need not exist. Gives the length of
 * the part that XDG_CACHE_HOME or HOME has supplied; 0 if the user has no cache, or the path does
 * not fit. */
size_t user_cache_folder(char *path, size_t room);

/* Adds bytes to a hash, which begins as 0. Each step is invertible, so a change to any one word
 * always changes the result. It serves for names and against accidental damage. It is no defence
 * against an attacker: a cache is private to its user. */
uint64_t hash_add(uint64_t hash, const void *bytes, size_t size);

#endif
