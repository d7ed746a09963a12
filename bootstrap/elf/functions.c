/* Most functions have unwind tables. Hand-written ones may have only a symbol, and Go's have
 * neither. */
#include "functions.h"

#include "arch/system_calls.h"
#include "file.h"
#include "symbols.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

const struct unwind_index *elf_unwind_index(const struct elf *elf) {
    const Elf64_Phdr *segment = elf_segment(elf, PT_GNU_EH_FRAME);
    const struct unwind_index *index =
        segment ? elf_at(elf, segment->p_vaddr, sizeof *index, 4) : NULL;
    if (!index || index->version != 1 || memcmp(index->encodings, "\x1b\x03\x3b", 3) != 0)
        return NULL;
    return elf_at(elf, segment->p_vaddr, sizeof *index + index->count * sizeof *index->entries, 4);
}

/* The record of a signal's trampoline begins one byte early, for unwinders that step back from a
 * return address. Its parent says so: after a length, an id and a version, its letters have an S.
 */
static bool is_signal_trampoline(const struct elf *elf, uint64_t record, uint32_t parent_distance) {
    const char *letters = elf_at(elf, record + 4 - parent_distance + 9, sizeof "zRS", 1);
    return letters && memcmp(letters, "zRS", sizeof "zRS") == 0;
}

static struct function_range by_unwind_tables(const struct elf *elf, uint64_t address) {
    const struct unwind_index *index = elf_unwind_index(elf);
    struct function_range range = {.limit = UINT64_MAX};
    if (!index)
        return range;
    int64_t origin = (int64_t)elf_segment(elf, PT_GNU_EH_FRAME)->p_vaddr;
    size_t next = 0;
    for (size_t high = index->count; next < high;)
        if ((uint64_t)(origin + index->entries[(next + high) / 2].start) <= address)
            next = (next + high) / 2 + 1;
        else
            high = (next + high) / 2;
    if (next < index->count)
        range.limit = (uint64_t)(origin + index->entries[next].start);
    /* A record has its length, its parent, its function's start and that function's size. */
    uint64_t place = next ? (uint64_t)(origin + index->entries[next - 1].record) : 0;
    const uint32_t *record = next ? elf_at(elf, place, 16, 4) : NULL;
    if (record) {
        range.start = (uint64_t)(origin + index->entries[next - 1].start);
        range.end = range.start + record[3];
        range.start += is_signal_trampoline(elf, place, record[1]);
    }
    return range;
}

/* Go keeps no data among its code, and pads each function with traps. Such padding therefore marks
 * where decoding can begin, in every release of Go. */
static bool follows_padding(const struct elf *elf, uint64_t address) {
    const unsigned char *before = elf_at(elf, address - 4, 4, 1);
    return !before || memcmp(before, "\xcc\xcc\xcc\xcc", 4) == 0;
}

static struct function_range by_padding(const struct elf *elf, uint64_t address,
                                        struct function_range around) {
    enum {
        ALIGNMENT = 16
    };
    struct function_range range = {.start = address & -(uint64_t)ALIGNMENT};
    range.end = range.start + ALIGNMENT;
    while (range.start > around.end && !follows_padding(elf, range.start))
        range.start -= ALIGNMENT;
    while (range.end < around.limit && !follows_padding(elf, range.end))
        range.end += ALIGNMENT;
    range.start = range.start > around.end ? range.start : around.end;
    range.limit = range.end;
    return range;
}

struct function_range elf_function_before(const struct elf *elf, uint64_t address) {
    struct function_range range = by_unwind_tables(elf, address);
    if (address < range.end)
        return range;
    const Elf64_Sym *symbol = NULL;
    if (elf_find(elf, "_cgo_topofstack", NULL))
        return by_padding(elf, address, range);
    if (!(symbol = elf_function_symbol_at(elf, address)) || symbol->st_value <= range.start)
        return range;
    uint64_t end = symbol->st_value + symbol->st_size;
    return (struct function_range){symbol->st_value, end, end};
}

static struct function_range function_before(const void *elf, uint64_t address) {
    return elf_function_before(elf, address);
}

struct sites *elf_find_sites(const struct elf *elf) {
    struct code *segments = calloc(elf->segment_count, sizeof *segments);
    struct code_map map = {segments, 0, function_before, elf};
    for (const Elf64_Phdr *load = elf->segments;
         segments && load < elf->segments + elf->segment_count; load++)
        if (load->p_type == PT_LOAD)
            segments[map.count++] = (struct code){elf->bytes + load->p_offset, load->p_vaddr,
                                                  load->p_filesz, load->p_flags & PF_X};
    struct sites *sites = segments ? sites_find(&map) : NULL;
    free(segments);
    return sites;
}
