/* The offsets in struct any_call and struct any_callee, for the assembler. */
#ifndef BERTH_ANY_CALL_LAYOUT_H
#define BERTH_ANY_CALL_LAYOUT_H

#define ANY_CALL_RETURN 0
#define ANY_CALL_RBX 8
#define ANY_CALL_STACK 16
#define ANY_CALL_CALLEE 24
#define ANY_CALL_JUMP_STACK 32
#define ANY_CALL_PRESERVED 40
#define ANY_CALL_INTEGERS 80
#define ANY_CALL_WIDTH 136
#define ANY_CALL_TARGET_STACK 144
#define ANY_CALL_COPIED 152
#define ANY_CALL_VECTORS 160
#define ANY_CALL_JUMP 672

#define ANY_CALLEE_MAKE_RECORD 8
#define ANY_CALLEE_BEGIN 16
#define ANY_CALLEE_END 24
#define ANY_CALLEE_VECTOR_WIDTH 32

#define ANY_CALL_STUB_SIZE 16

#endif
