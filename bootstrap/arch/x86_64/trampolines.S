/* The calls that C cannot express: the common parts of thunks (thunk.c), the barriers and changes
 * of stack (arch/calls.h), and pass_any_call (arch/any_call.h). */

#include "call_registers.h"
#include "functions.inc"

.hidden vector_width

#define STACK_PROBE 4000 /* as in machine.h */

function pass_caller_first
    mov %r8, %r9
    mov %rcx, %r8
    mov %rdx, %rcx
    mov %rsi, %rdx
    mov %rdi, %rsi
    mov (%r11), %rdi
    jmp *%r10
end pass_caller_first

/* A variadic call has a count in %al, so %rax is preserved too. */
function pass_caller_aside
    push %rax
    .cfi_adjust_cfa_offset 8
    mov (%r11), %r11
    mov caller_aside@gottpoff(%rip), %rax
    mov %r11, %fs:(%rax)
    pop %rax
    .cfi_adjust_cfa_offset -8
    jmp *%r10
end pass_caller_aside

/* It first probes the stack, as probe_stack does. The probe moves the stack pointer, since valgrind
 * takes a read below that for an error. */
function pass_wrapped_call
    sub $STACK_PROBE, %rsp
    .cfi_adjust_cfa_offset STACK_PROBE
    test %rax, (%rsp)
    add $STACK_PROBE, %rsp
    .cfi_adjust_cfa_offset -STACK_PROBE
    push_all %rax, (%r11), %r10, %r9, %r8, %rcx, %rdx, %rsi, %rdi
    mov %rsp, %rdi
    call *8(%r10)
    add $72, %rsp
    .cfi_adjust_cfa_offset -72
    ret
end pass_wrapped_call

/* return_trap takes the place of a return address. Unwinders look up the address just before a
 * return address, so the nop gives them rules there, which end the stack. */
function before_return_trap
    .cfi_undefined rip
    nop
    .globl return_trap
    .hidden return_trap
return_trap:
    and $-16, %rsp
    call *return_trap_target(%rip)
    ud2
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
    mov $3, %eax /* _URC_FATAL_PHASE1_ERROR */
    test $1, %sil /* _UA_SEARCH_PHASE */
    jnz 1f
    mov $8, %eax /* _URC_CONTINUE_UNWIND */
1:  ret
end refuse_exceptions

function call_behind_barrier
    .cfi_personality 0x1b, refuse_exceptions
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    ret
end call_behind_barrier

.macro move_vectors direction, how, kind, width, base, numbers:vararg
    .irp number, \numbers
    \direction \how, %\kind\number, ANY_CALL_VECTORS+\width*\number(\base)
    .endr
.endm

/* Vectors are kept at their full width only if one has something in its upper part. Otherwise
 * loading them would mark those parts as used, which slows down the SSE code of the target. It
 * takes the any_callee in r11, and overwrites rax, rcx, rdx and ymm8. */
.macro save_vectors base, numbers:vararg
    cmpb $32, ANY_CALLEE_VECTOR_WIDTH(%r11)
    jb .Lnarrow\@
    je .Lat_most_32\@
    mov $1, %ecx
    xgetbv /* which parts of the state are in use */
    test $0x40, %al
    jz .Lat_most_32\@
    move_vectors save, vmovups, zmm, 64, \base, \numbers
    movq $64, ANY_CALL_WIDTH(\base)
    jmp .Lsaved\@
.Lat_most_32\@:
    vxorps %xmm8, %xmm8, %xmm8
    .irp number, \numbers
    vorps %ymm\number, %ymm8, %ymm8
    .endr
    vextractf128 $1, %ymm8, %xmm8
    vptest %xmm8, %xmm8
    jz .Lclean\@
    move_vectors save, vmovups, ymm, 32, \base, \numbers
    movq $32, ANY_CALL_WIDTH(\base)
.Lsaved\@:
    vzeroupper
    jmp .Ldone\@
.Lclean\@:
    vzeroupper
.Lnarrow\@:
    move_vectors save, movaps, xmm, 16, \base, \numbers
    movq $16, ANY_CALL_WIDTH(\base)
.Ldone\@:
.endm

/* A narrow load leaves the upper parts alone. They are zero, as save_vectors and all compiled code
 * leave them. */
.macro load_vectors base, numbers:vararg
    cmpq $32, ANY_CALL_WIDTH(\base)
    jb .Lnarrow\@
    je .Lof_32\@
    move_vectors load, vmovups, zmm, 64, \base, \numbers
    jmp .Ldone\@
.Lof_32\@:
    move_vectors load, vmovups, ymm, 32, \base, \numbers
    jmp .Ldone\@
.Lnarrow\@:
    move_vectors load, movaps, xmm, 16, \base, \numbers
.Ldone\@:
.endm

/* A variadic call has a count in %al, so %rax is among the arguments. */
.macro move_arguments direction, base
    .set offset, ANY_CALL_INTEGERS
    .irp register, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax
    \direction mov, \register, offset(\base)
    .set offset, offset + 8
    .endr
    \direction\()_vectors \base, 0, 1, 2, 3, 4, 5, 6, 7
.endm

.macro save how, register, place
    \how \register, \place
.endm

.macro load how, register, place
    \how \place, \register
.endm

.macro move_preserved direction
    .set offset, ANY_CALL_PRESERVED
    .irp register, %rbp, %r12, %r13, %r14, %r15
    \direction mov, \register, offset(%rbx)
    .set offset, offset + 8
    .endr
.endm

/* A long double stays on the x87 stack, which `end` leaves alone. */
.macro move_result direction
    \direction mov, %rax, ANY_CALL_INTEGERS+8(%rbx)
    \direction mov, %rdx, ANY_CALL_INTEGERS+16(%rbx)
    \direction\()_vectors %rbx, 0, 1
.endm

/* DW_CFA_expression: the register with that number is saved at an offset from another. */
.macro cfi_saved_at number, base, offset
    .cfi_escape 0x10, \number, 2, 0x70 + \base, \offset
.endm

.macro leave_record
    pushq ANY_CALL_RETURN(%rbx)
    .cfi_adjust_cfa_offset 8
    .cfi_offset rip, -8
    mov ANY_CALL_BORROWED(%rbx), %rbx
    .cfi_restore rbx
.endm

/* A stub comes here with the any_callee in r11. rbx is borrowed to point at the record, since the
 * target preserves it. */
function pass_any_call, .text.hot
    .cfi_personality 0x1b, refuse_exceptions
    mov next_any_call@gottpoff(%rip), %r10
    mov %fs:(%r10), %r10
    test %r10, %r10
    jz .Lmake_record
.Lhave_record:
    mov %rbx, ANY_CALL_BORROWED(%r10)
    mov %r10, %rbx
    cfi_saved_at 3, 3, ANY_CALL_BORROWED
    popq ANY_CALL_RETURN(%rbx)
    .cfi_adjust_cfa_offset -8
    cfi_saved_at 16, 3, ANY_CALL_RETURN
    mov %rsp, ANY_CALL_STACK(%rbx)
    mov %r11, ANY_CALL_CALLEE(%rbx)
    move_arguments save, %rbx
    move_preserved save
    cmp %rsp, ANY_CALL_JUMP_STACK(%rbx)
    jne .Lset_jump
.Lbegin:
    mov %rbx, %rdi
    call *ANY_CALLEE_BEGIN(%r11)
    mov %rax, %r11
    test %rax, %rax
    jz .Lreturned
    test %dl, %dl
    jnz .Lplain
    /* DW_CFA_def_cfa_expression: the caller's stack pointer is in the record. */
    .cfi_escape 0x0f, 3, 0x73, ANY_CALL_STACK, 0x06
    mov ANY_CALL_COPIED(%rbx), %rcx
    jrcxz 2f
    mov %rsp, %rsi
    mov ANY_CALL_TARGET_STACK(%rbx), %rsp
1:  movups -16(%rsi, %rcx), %xmm0
    movups %xmm0, -16(%rsp, %rcx)
    sub $16, %rcx
    ja 1b
2:  move_arguments load, %rbx
    call *%r11
    mov ANY_CALL_STACK(%rbx), %rsp
    .cfi_def_cfa rsp, 0
.Lreturned:
    mov ANY_CALL_CALLEE(%rbx), %r11
    move_result save
    xor %esi, %esi
.Lend:
    mov %rbx, %rdi
    mov ANY_CALL_CALLEE(%rbx), %rax
    call *ANY_CALLEE_END(%rax)
    move_result load
    .cfi_remember_state
    leave_record
    ret

    /* A jump need only bring back rsp and rbx, since the other preserved registers are in the
     * record. So the sigjmp_buf serves the next call from this depth too. Under ThreadSanitizer it
     * is set each time: that keeps a record of its own for each buffer, which does not last so
     * long. */
    .cfi_restore_state
    .weak __tsan_init
.Lset_jump:
    cmpq $0, __tsan_init@GOTPCREL(%rip)
    jne 1f
    mov %rsp, ANY_CALL_JUMP_STACK(%rbx)
1:  lea ANY_CALL_JUMP(%rbx), %rdi
    xor %esi, %esi
    call *__sigsetjmp@GOTPCREL(%rip)
    endbr64
    mov ANY_CALL_CALLEE(%rbx), %r11
    mov %eax, %esi
    test %eax, %eax
    jz .Lbegin
    move_preserved load
    jmp .Lend

.Lplain:
    move_arguments load, %rbx
    leave_record
    jmp *%r11

.Lmake_record:
    sub $(ANY_CALL_JUMP + 8), %rsp
    .cfi_adjust_cfa_offset ANY_CALL_JUMP + 8
    move_arguments save, %rsp
    mov %r11, ANY_CALL_CALLEE(%rsp)
    call *ANY_CALLEE_MAKE_RECORD(%r11)
    mov %rax, %r10
    mov ANY_CALL_CALLEE(%rsp), %r11
    move_arguments load, %rsp
    add $(ANY_CALL_JUMP + 8), %rsp
    .cfi_adjust_cfa_offset -(ANY_CALL_JUMP + 8)
    test %r10, %r10
    jnz .Lhave_record
    cmpb $32, vector_width(%rip)
    jb 1f
    vzeroupper
1:  xor %eax, %eax
    xor %edx, %edx
    pxor %xmm0, %xmm0
    pxor %xmm1, %xmm1
    ret
end pass_any_call

.macro call_on_other_stack
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    mov %rdx, %rsp
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    leave
    .cfi_def_cfa rsp, 8
    ret
.endm

function call_on_stack
    call_on_other_stack
end call_on_stack

function call_behind_barrier_on
    .cfi_personality 0x1b, refuse_exceptions
    call_on_other_stack
end call_behind_barrier_on

/* _start pops argc and calls __libc_start_main, whose hook has the real arguments. */
function jump_to_entry
    .cfi_undefined rip
    push $0
    push $0
    push $0
    xor %edx, %edx
    jmp *%rdi
end jump_to_entry

.section .note.GNU-stack, "", @progbits
