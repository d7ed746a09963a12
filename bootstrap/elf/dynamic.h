/* Reading a file's dynamic section, and finding and checking the tables that it points to. */
#ifndef BERTH_ELF_DYNAMIC_H
#define BERTH_ELF_DYNAMIC_H

#include "file.h"

/* Gives NULL, or what is malformed. */
const char *elf_read_dynamic(struct elf *elf);
/* As elf_read_dynamic, but it reads only the names in the dynamic section and the versions. */
const char *elf_read_needs(struct elf *elf);

#endif
