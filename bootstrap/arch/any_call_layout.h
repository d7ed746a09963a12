/* The offsets in struct any_call and struct any_callee, for the assembler. */
#ifndef BERTH_ANY_CALL_LAYOUT_H
#define BERTH_ANY_CALL_LAYOUT_H

#define ANY_CALL_RETURN 0
#define ANY_CALL_BORROWED 8
#define ANY_CALL_STACK 16
#define ANY_CALL_CALLEE 24
#define ANY_CALL_JUMP_STACK 32
#define ANY_CALL_TARGET_STACK 40
#define ANY_CALL_COPIED 48
#define ANY_CALL_REGISTERS 64

#define ANY_CALLEE_MAKE_RECORD 8
#define ANY_CALLEE_BEGIN 16
#define ANY_CALLEE_END 24
#define ANY_CALLEE_VECTOR_WIDTH 32

#define ANY_CALL_STUB_SIZE 16

#endif
