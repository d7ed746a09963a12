/* Writes DWARF unwind rules for x86-64 trampolines. A trampoline pushes nothing of its own, so the
 * rules only map its address to that of the original instruction. */
#include "arch/system_calls.h"

#include <string.h>

enum {
    STACK_REGISTER = 7,
    CODE_REGISTER = 16,
    DEFINE_FRAME = 0x0c,
    VALUE_BY_EXPRESSION = 0x16,
    REGISTER_PLUS = 0x92
};

void unwind_parent_write(unsigned char out[UNWIND_PARENT_SIZE]) {
    static const unsigned char parent[UNWIND_PARENT_SIZE] = {
        1, 'z', 'R', 'S', 0, 1, 0x78, CODE_REGISTER, 1, 0x1b, DEFINE_FRAME, STACK_REGISTER, 0};
    memcpy(out, parent, sizeof parent);
}

/* The distance is an SLEB128 that always has five bytes, whatever its value. */
size_t unwind_rules_write(unsigned char *base, uint64_t at, struct code_mark mark) {
    static const unsigned char head[] = {VALUE_BY_EXPRESSION, CODE_REGISTER, 7, REGISTER_PLUS,
                                         CODE_REGISTER};
    int64_t distance = (int64_t)mark.original - mark.at;
    unsigned char *out = mempcpy(base + at, head, sizeof head);
    for (unsigned i = 0; i < 5; i++)
        *out++ = (unsigned char)((distance >> 7 * i & 0x7f) | (i < 4 ? 0x80 : 0));
    return sizeof head + 5;
}
