/* Finding a function by a file's unwind tables. This needs no libc, so a pack's stub uses it
 * too. */
#ifndef BERTH_ELF_UNWIND_INDEX_H
#define BERTH_ELF_UNWIND_INDEX_H
#include "arch/system_calls.h"

#include <stddef.h>
#include <stdint.h>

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

struct unwind_tables {
    /* Gives `size` bytes of the file at an address that is a multiple of 4; NULL if the file does
     * not have that many there. */
    const void *(*read)(const void *file, uint64_t address, size_t size);
    const void *file;
    uint64_t index; /* the address of PT_GNU_EH_FRAME; 0 if there is none */
};

/* NULL if the file has no index, or one of another form. */
const struct unwind_index *unwind_index_of(const struct unwind_tables *tables);

/* The last function that begins at or before the address. Its start and end are 0 if there is none.
 */
struct function_range unwind_function_before(const struct unwind_tables *tables, uint64_t address);

#endif
