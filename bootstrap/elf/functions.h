/* Where a file's functions lie, so that its code can be told from data among it. */
#ifndef BERTH_ELF_FUNCTIONS_H
#define BERTH_ELF_FUNCTIONS_H

#include "arch/system_calls.h"
#include "file.h"
#include "unwind_index.h"

#include <stdint.h>

/* Where its code makes system calls. NULL if memory ran out; the caller frees the result. */
struct sites *elf_find_sites(const struct elf *elf);

/* The last function that begins at or before the address; all zero if none is known. */
struct function_range elf_function_before(const struct elf *elf, uint64_t address);

/* NULL if the file has none, or one of another form. */
const struct unwind_index *elf_unwind_index(const struct elf *elf);

#endif
