/* Where a file's functions lie, so that its code can be told from data among it. */
#ifndef BERTH_ELF_FUNCTIONS_H
#define BERTH_ELF_FUNCTIONS_H

#include "arch/system_calls.h"
#include "file.h"

#include <stdint.h>

/* Where its code makes system calls. NULL if memory ran out; the caller frees the result. */
struct sites *elf_find_sites(const struct elf *elf);

/* The last function that begins at or before the address; all zero if none is known. */
struct function_range elf_function_before(const struct elf *elf, uint64_t address);

/* PT_GNU_EH_FRAME, in the one form that linkers write: for each function, its start and its unwind
 * record, in order, as distances from this header. */
struct unwind_index {
    uint8_t version;
    uint8_t encodings[3];
    int32_t records;
    uint32_t count;
    struct unwind_entry {
        int32_t start;
        int32_t record;
    } entries[];
};

/* NULL if the file has none, or one of another form. */
const struct unwind_index *elf_unwind_index(const struct elf *elf);

#endif
