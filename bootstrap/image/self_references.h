/* Which of a module's references go to its own definitions. */
#ifndef BERTH_IMAGE_SELF_REFERENCES_H
#define BERTH_IMAGE_SELF_REFERENCES_H

#include "base/list.h"
#include "elf/file.h"
#include "module.h"

#include <stdbool.h>
#include <stddef.h>

struct lookup_order {
    const struct elf *elf;
    struct list tables; /* the hash tables that are searched before its own; the caller frees it */
    bool is_known;
};

struct lookup_order lookup_order_of(const struct module *module, const struct list *scope);
bool binds_to_itself(const struct lookup_order *order, size_t symbol);
/* False only if it has none of the allocator's names, in any version. */
bool may_define_allocator(const struct elf *elf);

#endif
