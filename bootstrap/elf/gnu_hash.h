/* Searching a checked GNU hash table. */
#ifndef BERTH_ELF_GNU_HASH_H
#define BERTH_ELF_GNU_HASH_H

#include "file.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gnu_hash;
enum {
    GNU_HASH_HEAD = 4 * sizeof(uint32_t)
};

uint32_t gnu_hash_of(const char *name);
/* Walks the symbols that may have that hash. Gives the first if `previous` is 0, and gives 0 after
 * the last. */
size_t gnu_hash_next(const struct gnu_hash *table, uint32_t hash, size_t previous);
/* False only if no symbol has that hash, with either value of its lowest bit. */
bool gnu_hash_may_have(const struct gnu_hash *table, uint32_t hash);
/* Sets *hash to the hash of a symbol's name. Its lowest bit is unreliable, since the table uses
 * that bit for itself. False if the table leaves the symbol out. */
bool gnu_hash_of_symbol(const struct elf_table *table, size_t symbol, uint32_t *hash);

#endif
