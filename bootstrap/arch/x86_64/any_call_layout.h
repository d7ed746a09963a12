/* The offsets in a struct any_call, for the assembler. */
#ifndef BERTH_ANY_CALL_LAYOUT_H
#define BERTH_ANY_CALL_LAYOUT_H

#define ANY_CALL_RETURN 0
#define ANY_CALL_RBX 8
#define ANY_CALL_STACK 16
#define ANY_CALL_CALLEE 24
#define ANY_CALL_INTEGERS 32
#define ANY_CALL_VECTORS 96
#define ANY_CALL_JUMP 224
#define ANY_CALL_STUB_SIZE 16

#endif
