/* Finding the tables that the dynamic section points to. */
#ifndef BERTH_ELF_DYNAMIC_H
#define BERTH_ELF_DYNAMIC_H

#include "file.h"

/* Gives NULL, or what is malformed. */
const char *elf_read_dynamic(struct elf *elf);
/* Only its names and versions. */
const char *elf_read_needs(struct elf *elf);

#endif
