/* Macros for the files in assembly. */
.macro function name
    .text
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
    bti c
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* Makes a frame of so many bytes, which begins with the frame pointer and the return address. */
.macro begin_frame size
    stp x29, x30, [sp, -\size]!
    .cfi_def_cfa_offset \size
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    .cfi_def_cfa_register x29
.endm

.macro end_frame size
    mov sp, x29
    ldp x29, x30, [sp], \size
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
.endm

/* Sets two registers, so that [\base, \offset] is the calling thread's instance of a variable. */
.macro find_thread_local name, base, offset
    mrs \base, tpidr_el0
    adrp \offset, :gottprel:\name
    ldr \offset, [\offset, :gottprel_lo12:\name]
.endm

/* Each function here has a landing pad. A library is guarded only if all its files say so. */
.section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5
    .asciz "GNU"
    .long 0xc0000000, 4, 1, 0

.section .note.GNU-stack, "", %progbits
