/* The registers that pass_any_call saves on aarch64, as a struct and as offsets for the assembler.
 *
 * Most functions take q0 to q7. Those with the vector calling convention also promise to keep q8 to
 * q23, and with SVE they have wider registers and predicates. `vector_width` says which of these
 * the processor has. */
#ifndef BERTH_CALL_REGISTERS_H
#define BERTH_CALL_REGISTERS_H

#include "arch/any_call_layout.h"

#define VECTORS_FIXED 1
#define VECTORS_SCALABLE 2

#define ANY_CALL_PRESERVED ANY_CALL_REGISTERS
#define ANY_CALL_INTEGERS (ANY_CALL_REGISTERS + 144)
#define ANY_CALL_VECTORS (ANY_CALL_REGISTERS + 224)
#define ANY_CALL_VECTORS_SIZE (26 * 256) /* 24 of SVE's longest, and 16 predicates */
#define ANY_CALL_JUMP (ANY_CALL_VECTORS + ANY_CALL_VECTORS_SIZE)

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stdint.h>

struct call_registers {
    uintptr_t preserved[18]; /* those that a jump must bring back: x20 to x29, and d8 to d15 */
    uintptr_t integers[9];   /* the arguments, and x8; the result replaces the first two */
    uintptr_t width;         /* of each of the vectors, in bytes */
    _Alignas(16) unsigned char vectors[ANY_CALL_VECTORS_SIZE];
};

/* Makes the call's result zero. The address for a result in memory comes in x8, and need not be
 * given back. */
static inline void call_clear_result(struct call_registers *call, bool is_in_memory) {
    (void)is_in_memory;
    call->integers[0] = call->integers[1] = 0;
    __builtin_memset(call->vectors, 0, 8 * call->width);
}

/* What the caller had in its frame pointer. */
static inline uintptr_t call_frame_pointer(const struct call_registers *call) {
    return call->preserved[9];
}
#endif

#endif
