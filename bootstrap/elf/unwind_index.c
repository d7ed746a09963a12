/* Makes a binary search in the index of unwind records (.eh_frame_hdr), and reads the function's
 * size from the record (the FDE). A record's **parent** is its CIE. */
#include "unwind_index.h"

#include "arch/system_calls.h"

#include <stdbool.h>
#include <string.h>

const struct unwind_index *unwind_index_of(const struct unwind_tables *tables) {
    const struct unwind_index *index =
        tables->index ? tables->read(tables->file, tables->index, sizeof *index) : NULL;
    /* The encodings are DW_EH_PE_pcrel | sdata4, udata4, and DW_EH_PE_datarel | sdata4. */
    if (!index || index->version != 1 || memcmp(index->encodings, "\x1b\x03\x3b", 3) != 0)
        return NULL;
    return tables->read(tables->file, tables->index,
                        sizeof *index + index->count * sizeof *index->entries);
}

/* The record of a signal's trampoline begins one byte early, for unwinders that step back from a
 * return address. The parent marks such a record with an S in its augmentation string, which
 * follows nine bytes of length, id and version. */
static bool is_signal_trampoline(const struct unwind_tables *tables, uint64_t parent) {
    const char *bytes = tables->read(tables->file, parent, 9 + sizeof "zRS");
    return bytes && memcmp(bytes + 9, "zRS", sizeof "zRS") == 0;
}

struct function_range unwind_function_before(const struct unwind_tables *tables, uint64_t address) {
    const struct unwind_index *index = unwind_index_of(tables);
    struct function_range range = {.limit = UINT64_MAX};
    if (!index)
        return range;
    int64_t origin = (int64_t)tables->index;
    size_t next = 0;
    for (size_t high = index->count; next < high;)
        if ((uint64_t)(origin + index->entries[(next + high) / 2].start) <= address)
            next = (next + high) / 2 + 1;
        else
            high = (next + high) / 2;
    if (next < index->count)
        range.limit = (uint64_t)(origin + index->entries[next].start);
    if (!next)
        return range;
    /* A record has its length, its parent, its function's start and that function's size. */
    uint64_t place = (uint64_t)(origin + index->entries[next - 1].record);
    const uint32_t *record = tables->read(tables->file, place, 4 * sizeof *record);
    if (record) {
        range.start = (uint64_t)(origin + index->entries[next - 1].start);
        range.end = range.start + record[3];
        range.start += is_signal_trampoline(tables, place + sizeof *record - record[1]);
    }
    return range;
}
