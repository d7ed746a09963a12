/* The record makes each trampoline look like a signal that has come at the original instruction,
 * so libc's own tables do the rest. */
#include "unwinding.h"

#include "arch/system_calls.h"
#include "elf/file.h"
#include "elf/functions.h"
#include "machine.h"

#include <string.h>

enum {
    ROW_SIZE = 14,
    ADVANCE_BY_TWO_BYTES = 0x03,
    DEFINE_FRAME = 0x0c,
    VALUE_BY_EXPRESSION = 0x16,
    REGISTER_PLUS = 0x92
};

struct parent {
    uint32_t length;
    uint32_t zero;
    unsigned char rest[16];
};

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

/* The distance has five bytes of seven bits each, whatever its value. */
static unsigned char *write_row(unsigned char *out, uint32_t advance, int64_t distance) {
    const unsigned char head[] = {
        ADVANCE_BY_TWO_BYTES, (unsigned char)advance, (unsigned char)(advance >> 8),
        VALUE_BY_EXPRESSION,  UNWIND_CODE_REGISTER,   7,
        REGISTER_PLUS,        UNWIND_CODE_REGISTER};
    out = mempcpy(out, head, sizeof head);
    for (unsigned i = 0; i < 5; i++)
        *out++ = (unsigned char)((distance >> 7 * i & 0x7f) | (i < 4 ? 0x80 : 0));
    return out;
}

/* Gives the record's address. */
static uint64_t write_record(unsigned char *base, uint64_t at, const struct code_writer *writer) {
    const struct parent parent = {sizeof parent - sizeof parent.length,
                                  0,
                                  {1, 'z', 'R', 'S', 0, 1, 0x78, UNWIND_CODE_REGISTER, 1, 0x1b,
                                   DEFINE_FRAME, UNWIND_STACK_REGISTER, 0}};
    const struct code_mark *marks = writer->marks;
    uint64_t record = at + sizeof parent;
    unsigned char *out = base + record + sizeof(struct record_head) + 1;
    for (size_t i = 0; i < writer->mark_count; i++)
        out = write_row(out, i ? marks[i].at - marks[i - 1].at : 0,
                        (int64_t)marks[i].original - marks[i].at);
    struct record_head head = {(uint32_t)((size_t)(out - base) - record + 3) / 4 * 4 - 4,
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
