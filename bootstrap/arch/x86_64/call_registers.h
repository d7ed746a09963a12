/* The registers that pass_any_call saves on x86-64, as a struct and as offsets for the assembler.
 * Here `vector_width` is the size of the widest vector register, in bytes. */
#ifndef BERTH_CALL_REGISTERS_H
#define BERTH_CALL_REGISTERS_H

#include "arch/any_call_layout.h"

#define ANY_CALL_PRESERVED ANY_CALL_REGISTERS
#define ANY_CALL_INTEGERS (ANY_CALL_REGISTERS + 40)
#define ANY_CALL_WIDTH (ANY_CALL_REGISTERS + 96)
#define ANY_CALL_VECTORS (ANY_CALL_REGISTERS + 112)
#define ANY_CALL_JUMP (ANY_CALL_VECTORS + 512)

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stdint.h>

struct call_registers {
    uintptr_t preserved[5]; /* those that a jump must bring back */
    uintptr_t integers[7];  /* the arguments; the result replaces the second and third */
    uintptr_t width;        /* of each of the vectors, in bytes: 16 unless more are in use */
    _Alignas(16) unsigned char vectors[8 * 64];
};

/* Makes the call's result zero. A function that returns its result in memory is given the address
 * for it, and must give that address back. */
static inline void call_clear_result(struct call_registers *call, bool is_in_memory) {
    call->integers[1] = is_in_memory ? call->integers[0] : 0;
    call->integers[2] = 0;
    call->width = 16;
    __builtin_memset(call->vectors, 0, 2 * call->width);
}

/* What the caller had in its frame pointer. */
static inline uintptr_t call_frame_pointer(const struct call_registers *call) {
    return call->preserved[0];
}
#endif

#endif
