/* The contents of all of a context's checkpoints.
 *
 * One **version**, the present one, lies whole in a memory file, each page at the offset that is
 * its address. Every other version has only the pages in which it differs from a neighbour that is
 * closer to the present. Going to a version swaps those pages with the file's. So versions share
 * what they have in common, and going back to the present one changes nothing here. */
#ifndef BERTH_CONTAIN_CHECKPOINT_PAGE_STORE_H
#define BERTH_CONTAIN_CHECKPOINT_PAGE_STORE_H

#include "base/kept_file.h"
#include "base/list.h"
#include "berth.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct version {
    struct version *closer; /* NULL for the present one */
    struct stored_page *pages;
    size_t count;
    size_t capacity;
    bool is_needed; /* a checkpoint has it; otherwise it only lies between others */
};

/* A zeroed store is empty. */
struct page_store {
    struct kept_file file;
    unsigned forks; /* forks_counted() when the file was made */
    unsigned files; /* counts the files made, so that a mapping of an older one shows */
    struct version *present;
    struct list versions;
};

/* Makes a new version the present one. It is like the last until pages are written or cleared. */
berth_status store_begin_version(struct page_store *store);
/* Stores the page of memory at that address. `is_clear` says that the store is known to have zeros
 * there. */
bool store_write(struct page_store *store, uintptr_t page, bool is_clear);
bool store_clear(struct page_store *store, uintptr_t start, uintptr_t end);
/* Ends what store_begin_version has begun. `last` was the present version before, and is so again
 * unless `keeps` is true. */
void store_end_version(struct page_store *store, struct version *last, bool keeps);

berth_status store_go_to(struct page_store *store, struct version *version);
void store_release(struct page_store *store, struct version *version);

/* Whether the present version may have more than zeros there. */
bool store_has_contents(const struct page_store *store, uintptr_t start, uintptr_t end);
/* Frees the file's memory for a range that is all zeros. The kernel allocates such pages when they
 * are read through a mapping. */
void store_free_zeros(const struct page_store *store, uintptr_t start, uintptr_t end);
bool page_is_zero(const void *page);

void store_free(struct page_store *store);

#endif
