/* Undoing what a **job** has written, that is, all that the context has run since the last
 * checkpoint or restore.
 *
 * An **area** is a range that can be written. A large one is a private mapping of the store's file,
 * or of zeros, so the kernel knows which of its pages have been written. A small one is compared
 * page by page. Areas that lie close together form a **group**, about which the kernel is asked
 * once. */
#ifndef BERTH_CONTAIN_CHECKPOINT_AREAS_H
#define BERTH_CONTAIN_CHECKPOINT_AREAS_H

#include "arch/pages.h"
#include "contain/heap/spans.h"
#include "page_store.h"
#include "private_pages.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct areas {
    struct area *items;
    size_t count;
    struct group *groups;
    size_t group_count;
    struct page_map map;
    uint16_t restores;
};

static inline bool mapping_is_small(struct mapping mapping) {
    return mapping.end - mapping.start <= 6 * page_size(); /* comparing 6 costs as much as asking */
}

/* Maps a piece anew, with its marks: from the store if it has MARK_COPY, and otherwise as zeros.
 * `placing` is MAP_FIXED or its kin. */
bool piece_map(const struct page_store *store, struct mapping piece, int placing);

/* Makes the areas for a checkpoint's spans. That checkpoint must be the store's present version. */
bool areas_make(struct areas *areas, const struct page_store *store, const struct spans *spans);
/* Gives every written page of the areas its saved contents again. */
void areas_restore(struct areas *areas);
void areas_clear(struct areas *areas);

#endif
