/* Finding where a file's functions lie, so that its code can be told from data among it, and
 * finding the system calls in that code. */
#ifndef BERTH_ELF_FUNCTIONS_H
#define BERTH_ELF_FUNCTIONS_H

#include "arch/system_calls.h"
#include "file.h"
#include "unwind_index.h"

#include <stdint.h>

/* The places where the file's code makes system calls. NULL if memory ran out. The caller frees the
 * result. */
struct sites *elf_find_sites(const struct elf *elf);

/* The last function that begins at or before the address; all zero if none is known. */
struct function_range elf_function_before(const struct elf *elf, uint64_t address);

/* The file's index of unwind records. NULL if it has none, or one of another form. */
const struct unwind_index *elf_unwind_index(const struct elf *elf);

#endif
