/* Keeps the files that have been stored in a tree, by size and hash. A match is confirmed by
 * comparing the two files. */
#include "repeats.h"

#include "inventory.h"
#include "places.h"
#include "report.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_WORTH_IT = 1024,
    PIECE = 1 << 15
};

struct stored {
    const struct pack_entry *entry;
    uint64_t hash;
    uint64_t at;
};

static void *all_stored; /* for tsearch */

static int compare_stored(const void *one, const void *other) {
    const struct stored *a = one;
    const struct stored *b = other;
    if (a->entry->size != b->entry->size)
        return a->entry->size < b->entry->size ? -1 : 1;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static FILE *open_source(const struct pack *pack, const struct pack_entry *entry) {
    char *path = source_of(pack, entry);
    FILE *file = fopen(path, "re");
    if (!file)
        give_up(EXIT_BERTH, "cannot read %s: %m", short_path(path));
    free(path);
    return file;
}

static uint64_t hash_of(const struct pack *pack, const struct pack_entry *entry) {
    char piece[PIECE];
    struct hash hash = {0};
    FILE *file = open_source(pack, entry);
    for (size_t got = 0; (got = fread(piece, 1, sizeof piece, file));)
        hash_more(&hash, piece, got);
    fclose(file);
    return inventory_hash(&hash);
}

/* The hash does not resist forgery, so it only says which files to compare. */
static bool are_equal(const struct pack *pack, const struct pack_entry *one,
                      const struct pack_entry *other) {
    char pieces[2][PIECE];
    FILE *files[] = {open_source(pack, one), open_source(pack, other)};
    bool are = true;
    for (size_t got = 1; are && got;) {
        got = fread(pieces[0], 1, PIECE, files[0]);
        are = fread(pieces[1], 1, PIECE, files[1]) == got && memcmp(pieces[0], pieces[1], got) == 0;
    }
    fclose(files[0]);
    fclose(files[1]);
    return are;
}

uint64_t repeats_find(const struct pack *pack, const struct pack_entry *entry, uint64_t at) {
    if (entry->bytes || entry->kind == ENTRY_LINK || entry->size < SMALLEST_WORTH_IT)
        return at;
    struct stored *fresh = must(malloc(sizeof *fresh));
    *fresh = (struct stored){entry, hash_of(pack, entry), at};
    const struct stored *first =
        *(struct stored **)must(tsearch(fresh, &all_stored, compare_stored));
    if (first == fresh)
        return at;
    free(fresh);
    return are_equal(pack, first->entry, entry) ? first->at : at;
}
