/* Writes DWARF unwind rules for aarch64 trampolines. At a system call the link register has a value
 * of its own, so the address of the original instruction goes into the column that the unwinder
 * keeps for signals. */
#include "arch/system_calls.h"

#include <string.h>

enum {
    STACK_REGISTER = 31,
    CODE_COLUMN = 96,
    IS_UNCHANGED = 0x08,
    DEFINE_FRAME = 0x0c,
    FRAME_SIZE = 0x0e,
    VALUE_BY_EXPRESSION = 0x16,
    IS_SAVED = 0x80,
    ENCODED_ADDRESS = 0xf1,
    FOUR_BYTES_FROM_HERE = 0x1b
};

void unwind_parent_write(unsigned char out[UNWIND_PARENT_SIZE]) {
    static const unsigned char parent[UNWIND_PARENT_SIZE] = {1,
                                                             'z',
                                                             'R',
                                                             'S',
                                                             0,
                                                             1,
                                                             0x78,
                                                             CODE_COLUMN,
                                                             1,
                                                             FOUR_BYTES_FROM_HERE,
                                                             DEFINE_FRAME,
                                                             STACK_REGISTER,
                                                             0};
    memcpy(out, parent, sizeof parent);
}

size_t unwind_rules_write(unsigned char *base, uint64_t at, struct code_mark mark) {
    static const unsigned char plain[] = {FRAME_SIZE, 0, IS_UNCHANGED, 16, IS_UNCHANGED, 30};
    static const unsigned char pushed[] = {FRAME_SIZE, 32, IS_SAVED | 16, 4, IS_SAVED | 30, 3};
    static const unsigned char code[] = {VALUE_BY_EXPRESSION, CODE_COLUMN, 6, ENCODED_ADDRESS,
                                         FOUR_BYTES_FROM_HERE};
    int32_t distance = (int32_t)(mark.original - (at + sizeof plain + sizeof code));
    unsigned char *out = mempcpy(base + at, mark.has_pushed ? pushed : plain, sizeof plain);
    memcpy(mempcpy(out, code, sizeof code), &distance, sizeof distance);
    return sizeof plain + sizeof code + sizeof distance;
}
