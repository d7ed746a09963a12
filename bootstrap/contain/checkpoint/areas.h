/* The ranges of memory that a checkpoint has copied, and putting them back.
 *
 * The copies lie in a memory file, and a **tracked** area is made a private mapping of its copy.
 * The kernel then knows which of its pages have been written. The others are compared page by page.
 */
#ifndef BERTH_CONTAIN_CHECKPOINT_AREAS_H
#define BERTH_CONTAIN_CHECKPOINT_AREAS_H

#include "base/kept_file.h"
#include "berth.h"
#include "private_pages.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum area_kind {
    AREA_ANONYMOUS,
    AREA_MODULE_DATA,
    AREA_WRITTEN_FILE, /* a private mapping */
    AREA_SHARED_MEMORY,
    AREA_FILE /* its contents are the file's, and are not copied */
};

struct area {
    uintptr_t start;
    uintptr_t end;
    int access;
    enum area_kind kind;
    bool is_disturbed; /* its protection or its mapping has changed since */
    bool is_tracked;
    bool is_sparse; /* pages that were never touched are zero */
    char *copy;     /* NULL if it is all zeros */
    struct page_history *history;
};

struct areas {
    struct area *items; /* in order, once they are copied */
    size_t count;
    size_t capacity;
    char *copies;
    size_t copies_size;
    struct kept_file file; /* of the copies; none if they are anonymous */
    struct page_map map;
    unsigned restores;
};

#define NO_AREAS ((struct areas){.file = NO_FILE, .map.file = NO_FILE})

bool areas_add(struct areas *areas, uintptr_t start, uintptr_t end, int access,
               enum area_kind kind);
/* The first that ends after that address, or the end of the items. */
struct area *areas_from(const struct areas *areas, uintptr_t address);
/* `earlier` are those of the checkpoint that is still in force, or NULL. */
berth_status areas_copy(struct areas *areas, const struct areas *earlier);
void areas_track(struct areas *areas);
berth_status areas_restore(struct areas *areas);
void areas_free(struct areas *areas);

#endif
