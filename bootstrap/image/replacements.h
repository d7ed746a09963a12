/* The definitions of a private module that give way to the host's. What the host has replaced must
 * hold for every module, since memory and exceptions pass between them. */
#ifndef BERTH_IMAGE_REPLACEMENTS_H
#define BERTH_IMAGE_REPLACEMENTS_H

#include "elf/file.h"

#include <stdbool.h>

/* A quick test. False only if none of the file's definitions can be replaced. */
bool may_be_replaced(const struct elf *elf);
/* What stands in for the file's own definition of `name`, or NULL. */
void *replacement_for(const struct elf *elf, const char *name);
/* The same for the allocator's functions alone. Nobody may reach the file's own, not even through
 * dlsym. */
void *allocator_replacement(const struct elf *elf, const char *name);

#endif
