/* Finds the bounds of functions for the search for system calls in arch/. Most functions have
 * unwind tables. Hand-written ones may have only a symbol. Go's have neither, and are told by the
 * padding between them. */
#include "functions.h"

#include "arch/system_calls.h"
#include "file.h"
#include "machine.h"
#include "symbols.h"
#include "unwind_index.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

static const void *read_words(const void *elf, uint64_t address, size_t size) {
    return elf_at(elf, address, size, 4);
}

static struct unwind_tables tables_of(const struct elf *elf) {
    const Elf64_Phdr *segment = elf_segment(elf, PT_GNU_EH_FRAME);
    return (struct unwind_tables){read_words, elf, segment ? segment->p_vaddr : 0};
}

const struct unwind_index *elf_unwind_index(const struct elf *elf) {
    struct unwind_tables tables = tables_of(elf);
    return unwind_index_of(&tables);
}

/* Go keeps no data among its code, and pads each function with traps. Such padding therefore marks
 * where decoding can begin, in every release of Go. */
static bool follows_padding(const struct elf *elf, uint64_t address) {
    const unsigned char *before = elf_at(elf, address - 4, 4, 1);
    return !before || memcmp(before, GO_PADDING, 4) == 0;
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
    struct unwind_tables tables = tables_of(elf);
    struct function_range range = unwind_function_before(&tables, address);
    if (address < range.end)
        return range;
    const Elf64_Sym *symbol = NULL;
    /* Go's runtime exports this symbol. */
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
