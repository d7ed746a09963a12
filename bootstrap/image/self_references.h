/* Which of a module's references go to its own definitions. */
#ifndef BERTH_IMAGE_SELF_REFERENCES_H
#define BERTH_IMAGE_SELF_REFERENCES_H

#include "base/list.h"
#include "elf/file.h"
#include "image.h"

#include <stdbool.h>
#include <stddef.h>

struct lookup_order {
    const struct elf *elf;
    struct list tables; /* the hash tables that are searched before its own; the caller frees it */
    bool is_known;      /* if not, binds_to_itself always says no */
};

struct lookup_order lookup_order_of(const struct image *image, const struct link_job *job);
/* True only if glibc would surely bind the symbol of that index to the module's own definition. */
bool binds_to_itself(const struct lookup_order *order, size_t symbol);

#endif
