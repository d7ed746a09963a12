/* The calls that C cannot express: the common parts of thunks (thunk.c), the barriers and changes
 * of stack (arch/calls.h), and pass_any_call (arch/any_call.h). */

#include "call_registers.h"
#include "functions.inc"

.arch_extension sve

#define STACK_PROBE 4000 /* as in machine.h */

function pass_caller_first
    mov x5, x4
    mov x4, x3
    mov x3, x2
    mov x2, x1
    mov x1, x0
    ldr x0, [x9]
    br x16
end pass_caller_first

function pass_caller_aside
    ldr x9, [x9]
    find_thread_local caller_aside, x10, x11
    str x9, [x10, x11]
    br x16
end pass_caller_aside

/* It first probes the stack, as probe_stack does. The probe moves the stack pointer, since valgrind
 * takes a read below that for an error. */
function pass_wrapped_call
    begin_frame 80
    sub sp, sp, STACK_PROBE
    ldr xzr, [sp]
    mov sp, x29
    ldr x9, [x9]
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x16, x9, [sp, 64]
    add x0, sp, 16
    ldr x16, [x16, 8]
    blr x16
    end_frame 80
    ret
end pass_wrapped_call

/* return_trap takes the place of a return address. Unwinders look up the address just before a
 * return address, so the nop gives them rules there, which end the stack. */
function before_return_trap
    .cfi_undefined x30
    nop
    .globl return_trap
    .hidden return_trap
return_trap:
    bti j /* for a function that returns with `br` */
    adrp x16, return_trap_target
    ldr x16, [x16, :lo12:return_trap_target]
    blr x16
    udf 0
end before_return_trap

    .bss
    .globl return_trap_target
    .hidden return_trap_target
    .balign 8
return_trap_target:
    .zero 8

/* The personality of the barrier. It fails the search for a handler, so the thrower calls
 * std::terminate as it would in a program of its own, and it lets a thread's cancellation pass. */
function refuse_exceptions
    mov w0, 3 /* _URC_FATAL_PHASE1_ERROR */
    tbnz w1, 0, 1f /* _UA_SEARCH_PHASE */
    mov w0, 8 /* _URC_CONTINUE_UNWIND */
1:  ret
end refuse_exceptions

.macro call_first_with_second stack
    begin_frame 16
    mov sp, \stack
    mov x16, x0
    mov x0, x1
    blr x16
    end_frame 16
    ret
.endm

function call_behind_barrier
    .cfi_personality 0x1b, refuse_exceptions
    call_first_with_second x29
end call_behind_barrier

function call_on_stack
    call_first_with_second x2
end call_on_stack

function call_behind_barrier_on
    .cfi_personality 0x1b, refuse_exceptions
    call_first_with_second x2
end call_behind_barrier_on

/* _start reads argc and calls __libc_start_main, whose hook has the real arguments. */
function jump_to_entry
    .cfi_undefined x30
    stp xzr, xzr, [sp, -32]!
    stp xzr, xzr, [sp, 16]
    mov x16, x0
    mov x0, 0
    br x16
end jump_to_entry

/* It takes the any_callee in x16, and overwrites x9 and x10. `how` is str or ldr. */
.macro move_vectors how, base
    add x9, \base, ANY_CALL_VECTORS
    ldrb w10, [x16, ANY_CALLEE_VECTOR_WIDTH]
    cmp w10, VECTORS_SCALABLE
    b.eq .Lscalable\@
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    \how q\number, [x9, 16 * \number]
    .endr
    cbz w10, .Lfixed\@
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23
    \how q\number, [x9, 16 * \number]
    .endr
.Lfixed\@:
    mov x10, 16
    b .Ldone\@
.Lscalable\@:
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23
    \how z\number, [x9, \number, mul vl]
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    \how p\number, [x9, 8 * 24 + \number, mul vl]
    .endr
    rdvl x10, 1
.Ldone\@:
    str x10, [x9, -8] /* the width */
.endm

/* A result lies in the same registers as the first arguments. */
.macro move_arguments how, pair, base
    \pair x0, x1, [\base, ANY_CALL_INTEGERS]
    \pair x2, x3, [\base, ANY_CALL_INTEGERS + 16]
    \pair x4, x5, [\base, ANY_CALL_INTEGERS + 32]
    \pair x6, x7, [\base, ANY_CALL_INTEGERS + 48]
    \how x8, [\base, ANY_CALL_INTEGERS + 64]
    move_vectors \how, \base
.endm

.macro move_preserved pair
    \pair x20, x21, [x19, ANY_CALL_PRESERVED]
    \pair x22, x23, [x19, ANY_CALL_PRESERVED + 16]
    \pair x24, x25, [x19, ANY_CALL_PRESERVED + 32]
    \pair x26, x27, [x19, ANY_CALL_PRESERVED + 48]
    \pair x28, x29, [x19, ANY_CALL_PRESERVED + 64]
    \pair d8, d9, [x19, ANY_CALL_PRESERVED + 80]
    \pair d10, d11, [x19, ANY_CALL_PRESERVED + 96]
    \pair d12, d13, [x19, ANY_CALL_PRESERVED + 112]
    \pair d14, d15, [x19, ANY_CALL_PRESERVED + 128]
.endm

/* DW_CFA_expression: the register with that number is saved at an offset from x19. */
.macro cfi_in_record number, offset
    .cfi_escape 0x10, \number, 2, 0x70 + 19, \offset
.endm

.macro leave_record
    ldr x16, [x19, ANY_CALL_CALLEE]
    move_arguments ldr, ldp, x19
    ldp x30, x19, [x19, ANY_CALL_RETURN]
    .cfi_restore x19
    .cfi_restore x30
.endm

.macro load_import into, name
    adrp \into, :got:\name
    ldr \into, [\into, :got_lo12:\name]
.endm

/* A stub comes here with the any_callee in x16. x19 is borrowed to point at the record, since the
 * target preserves it. */
function pass_any_call
    .cfi_personality 0x1b, refuse_exceptions
    find_thread_local next_any_call, x9, x10
    ldr x17, [x9, x10]
    cbz x17, .Lmake_record
.Lhave_record:
    stp x30, x19, [x17, ANY_CALL_RETURN]
    mov x19, x17
    cfi_in_record 19, ANY_CALL_BORROWED
    cfi_in_record 30, ANY_CALL_RETURN
    mov x11, sp
    stp x11, x16, [x19, ANY_CALL_STACK]
    move_arguments str, stp, x19
    move_preserved stp
    ldr x9, [x19, ANY_CALL_JUMP_STACK]
    cmp x9, x11
    b.ne .Lset_jump
.Lbegin:
    mov x0, x19
    ldr x16, [x16, ANY_CALLEE_BEGIN]
    blr x16
    mov x17, x0
    cbz x0, .Lreturned
    tbnz w1, 0, .Lplain
    /* DW_CFA_def_cfa_expression: the caller's stack pointer is in the record. */
    .cfi_escape 0x0f, 3, 0x70 + 19, ANY_CALL_STACK, 0x06
    ldp x10, x11, [x19, ANY_CALL_TARGET_STACK]
    cbz x11, 2f
    mov x9, sp
    mov sp, x10
1:  subs x11, x11, 16
    ldr q0, [x9, x11]
    str q0, [x10, x11]
    b.hi 1b
2:  ldr x16, [x19, ANY_CALL_CALLEE]
    move_arguments ldr, ldp, x19
    blr x17
    ldp x9, x16, [x19, ANY_CALL_STACK]
    mov sp, x9
    .cfi_def_cfa sp, 0
    move_arguments str, stp, x19
.Lreturned:
    mov w1, 0
.Lend:
    mov x0, x19
    ldr x16, [x19, ANY_CALL_CALLEE]
    ldr x16, [x16, ANY_CALLEE_END]
    blr x16
    .cfi_remember_state
    leave_record
    ret

    /* A jump need only bring back sp and x19, since the other preserved registers are in the
     * record. So the sigjmp_buf serves the next call from this depth too. Under ThreadSanitizer it
     * is set each time: that keeps a record of its own for each buffer, which does not last so
     * long. */
    .cfi_restore_state
    .weak __tsan_init
.Lset_jump:
    load_import x9, __tsan_init
    cbnz x9, 1f
    str x11, [x19, ANY_CALL_JUMP_STACK]
1:  mov x0, ANY_CALL_JUMP
    add x0, x19, x0
    mov w1, 0
    load_import x16, __sigsetjmp
    blr x16
    bti j
    ldr x16, [x19, ANY_CALL_CALLEE]
    mov w1, w0
    cbz w0, .Lbegin
    move_preserved ldp
    b .Lend

.Lplain:
    leave_record
    br x17

.Lmake_record:
    begin_frame 32
    str x16, [sp, 16]
    mov x9, ANY_CALL_JUMP
    sub sp, sp, x9
    move_arguments str, stp, sp
    ldr x16, [x16, ANY_CALLEE_MAKE_RECORD]
    blr x16
    mov x17, x0
    ldr x16, [x29, 16]
    move_arguments ldr, ldp, sp
    end_frame 32
    cbnz x17, .Lhave_record
    mov x0, 0
    mov x1, 0
    .irp number, 0, 1, 2, 3
    movi v\number\().2d, 0
    .endr
    ret
end pass_any_call
