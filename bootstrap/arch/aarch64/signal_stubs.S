/* The row of signal handlers for arch/signal_stubs.h. Each puts its own index in the fourth
 * argument, and jumps to signal_stub_target. */

#include "arch/signal_stubs.h"
#include "functions.inc"

    .bss
    .globl signal_stub_target
    .hidden signal_stub_target
    .balign 8
signal_stub_target:
    .zero 8

    .section .text.signal_stubs, "ax", %progbits
    .globl signal_stubs
    .hidden signal_stubs
    .type signal_stubs, %function
    .balign SIGNAL_STUB_SIZE
signal_stubs:
    .cfi_startproc
    .set number, 0
    .rept SIGNAL_STUBS
    bti c
    mov w3, number
    b 1f
    nop
    .set number, number + 1
    .endr
1:  adrp x16, signal_stub_target
    ldr x16, [x16, :lo12:signal_stub_target]
    br x16
    .cfi_endproc
    .size signal_stubs, . - signal_stubs
