/* The row of signal handlers for arch/signal_stubs.h. Each puts its own index in the fourth
 * argument, and jumps to signal_stub_target. */

#include "arch/signal_stubs.h"

        .bss
        .globl signal_stub_target
        .hidden signal_stub_target
        .balign 8
signal_stub_target:
        .zero 8

        .section .text.signal_stubs, "ax", @progbits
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
        jmp *signal_stub_target(%rip)
        .balign SIGNAL_STUB_SIZE
        .set number, number + 1
        .endr
        .cfi_endproc
        .size signal_stubs, . - signal_stubs

        .section .note.GNU-stack, "", @progbits
