/* Signal handlers that differ only in the number that they pass to signal_dispatch, as its fourth
 * argument. */
#include "signal_stubs.h"

    .section .text.unlikely, "ax", @progbits
    .globl signal_stubs
    .hidden signal_stubs
    .type signal_stubs, @function
    .balign SIGNAL_STUB_SIZE
signal_stubs:
    .cfi_startproc
    .set number, 0
    .rept SIGNAL_STUBS
    endbr64
    mov $number, %ecx
    jmp signal_dispatch
    .balign SIGNAL_STUB_SIZE
    .set number, number + 1
    .endr
    .cfi_endproc
    .size signal_stubs, . - signal_stubs

.section .note.GNU-stack, "", @progbits
