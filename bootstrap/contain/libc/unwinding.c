/* Writes one DWARF unwind record for all trampolines, and a copy of libc's index that lists it too.
 * The record makes each trampoline look like a signal that has come at the original instruction, so
 * libc's own tables do the rest. */
#include "unwinding.h"

#include "arch/system_calls.h"
#include "elf/file.h"
#include "elf/functions.h"

#include <string.h>

enum {
    ADVANCE_BY_TWO_BYTES = 0x03, /* DW_CFA_advance_loc2 */
    ROW_SIZE = 3 + LONGEST_UNWIND_RULES
};

/* DWARF's CIE. */
struct parent {
    uint32_t length;
    uint32_t zero;
    unsigned char rest[UNWIND_PARENT_SIZE];
};

/* The start of DWARF's FDE. */
struct record_head {
    uint32_t length;
    uint32_t to_parent;
    int32_t start;
    uint32_t size;
};

size_t unwinding_size(const struct unwind_index *index, size_t marks) {
    return sizeof *index + (index->count + 1) * sizeof *index->entries + sizeof(struct parent) +
           sizeof(struct record_head) + marks * ROW_SIZE + 16;
}

/* Gives the address after the rows. */
static uint64_t write_rows(unsigned char *base, uint64_t at, const struct code_writer *writer) {
    const struct code_mark *marks = writer->marks;
    for (size_t i = 0; i < writer->mark_count; i++) {
        uint16_t advance = (uint16_t)(i ? marks[i].at - marks[i - 1].at : 0);
        base[at++] = ADVANCE_BY_TWO_BYTES;
        memcpy(base + at, &advance, sizeof advance);
        at += sizeof advance;
        at += unwind_rules_write(base, at, marks[i]);
    }
    return at;
}

/* Gives the record's address. */
static uint64_t write_record(unsigned char *base, uint64_t at, const struct code_writer *writer) {
    struct parent parent = {sizeof parent - sizeof parent.length};
    const struct code_mark *marks = writer->marks;
    uint64_t record = at + sizeof parent;
    uint64_t end = write_rows(base, record + sizeof(struct record_head) + 1, writer);
    unwind_parent_write(parent.rest);
    struct record_head head = {(uint32_t)(end - record + 3) / 4 * 4 - 4,
                               sizeof parent + sizeof head.length,
                               (int32_t)(marks->at - record - offsetof(struct record_head, start)),
                               (uint32_t)(writer->at - marks->at)};
    memcpy(base + at, &parent, sizeof parent);
    memcpy(base + record, &head, sizeof head);
    return record;
}

void unwinding_write(unsigned char *base, uint64_t at, const struct elf *elf,
                     const struct code_writer *writer) {
    const struct unwind_index *old = elf_unwind_index(elf);
    struct unwind_index *index = memcpy(base + at, old, sizeof *old);
    int32_t shift = (int32_t)(elf_segment(elf, PT_GNU_EH_FRAME)->p_vaddr - at);
    index->records += shift;
    for (size_t i = 0; i < old->count; i++)
        index->entries[i] =
            (struct unwind_entry){old->entries[i].start + shift, old->entries[i].record + shift};
    uint64_t record =
        write_record(base, at + sizeof *old + ++index->count * sizeof *old->entries, writer);
    index->entries[old->count] =
        (struct unwind_entry){(int32_t)(writer->marks->at - at), (int32_t)(record - at)};
}
