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
    pid_t process; /* that the file tells of */
    bool cannot_scan;
};

typedef void page_visitor(uintptr_t start, uintptr_t end, void *user);

/* Before each round of questions; `map` begins zeroed. False without /proc. */
bool page_map_open(struct page_map *map);
void page_map_close(struct page_map *map);
/* Visits runs of such pages. If the kernel does not say, it visits all that remain. */
void private_pages_visit(struct page_map *map, uintptr_t start, uintptr_t end, page_visitor *visit,
                         void *user);

#endif
