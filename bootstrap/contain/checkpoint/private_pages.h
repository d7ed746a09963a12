/* Asks the kernel which pages are the process's own, and not a file's or untouched. In a private
 * mapping, those include all that have been written. */
#ifndef BERTH_CONTAIN_CHECKPOINT_PRIVATE_PAGES_H
#define BERTH_CONTAIN_CHECKPOINT_PRIVATE_PAGES_H

#include "base/kept_file.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct page_map {
    struct kept_file file;
    pid_t process; /* whose pages the file shows; a forked child must open its own */
    bool cannot_scan;
};

typedef void page_visitor(uintptr_t start, uintptr_t end, void *user);

/* Opens the kernel's map of pages, unless it is open. To be called before each round of
 * private_pages_visit. `map` begins zeroed. False without /proc. */
bool page_map_open(struct page_map *map);
void page_map_close(struct page_map *map);
/* Visits the runs of private pages in a range, in rising order. If the kernel does not say, it
 * visits all the pages that remain. */
void private_pages_visit(struct page_map *map, uintptr_t start, uintptr_t end, page_visitor *visit,
                         void *user);

#endif
