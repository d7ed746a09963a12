/* Checking where relocations write and what they make the linker call. */
#ifndef BERTH_ELF_RELOCATIONS_H
#define BERTH_ELF_RELOCATIONS_H

#include "file.h"

/* Raises symbol_count, since relocations may name symbols that the hash table leaves out. */
void elf_count_relocated_symbols(struct elf *elf);
/* Gives NULL, or what is malformed. */
const char *elf_check_relocations(struct elf *elf);

#endif
