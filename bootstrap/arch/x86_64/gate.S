/* The way from a diverted system call into berth and back, as arch/system_calls.h describes it.
 * This file also has copy_checked, call_on_brief_thread and the jump into a moved signal frame. */
#include "functions.inc"

#define RED_ZONE 128
#define GATE_PASSES 8
#define GATE_FUNCTION 16

/* A trampoline jumps here with the call's registers, the address of its instruction in rcx, and the
 * gate in r11. This preserves all that the kernel would, flags included. To an unwinder it looks
 * like a signal that has come at that instruction. */
function pass_system_call
    .cfi_signal_frame
    .cfi_def_cfa_offset 0
    .cfi_register rip, rcx
    lea -RED_ZONE(%rsp), %rsp
    .cfi_adjust_cfa_offset RED_ZONE
    push_all %rcx
    .cfi_rel_offset rip, 0
    push_all %rax
    lahf /* with seto, this is much quicker than pushfq and popfq */
    seto %al
    push_all %rax
    mov 8(%rsp), %rax
#if __STDC_HOSTED__ /* a pack's stub has no thread-local data, and repeats no calls */
    mov latest_system_call@gottpoff(%rip), %rcx
    mov %rax, %fs:(%rcx)
#endif
    cmp $512, %rax /* SYSTEM_CALL_NUMBERS */
    jae .Lask
    mov GATE_PASSES(%r11), %rcx
    cmpb $0, (%rcx, %rax)
    je .Lask
.Lleave:
    .cfi_remember_state
    pop %rax
    .cfi_adjust_cfa_offset -8
    add $0x7f, %al /* overflows if seto gave 1, which restores that flag */
    sahf
    pop %rax
    .cfi_adjust_cfa_offset -8
    pop %rcx
    .cfi_adjust_cfa_offset -8
    .cfi_register rip, rcx
    lea RED_ZONE(%rsp), %rsp
    .cfi_adjust_cfa_offset -RED_ZONE
    notrack jmp *%rcx

    .cfi_restore_state
.Lask:
    push_all %rbp
    .cfi_rel_offset rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    .irp register, %r9, %r8, %r10, %rdx, %rsi, %rdi, %rax
    push \register
    .endr
    mov %r11, %rdi
    mov %rsp, %rsi
    and $-16, %rsp
    call *GATE_FUNCTION(%r11)
    lea -56(%rbp), %rsp
    popq 16(%rbp)
    test %al, %al
    jz 1f
    addq $2, 24(%rbp) /* past the instruction */
1:
    .irp register, %rdi, %rsi, %rdx, %r10, %r8, %r9, %rbp
    pop \register
    .endr
    .cfi_def_cfa rsp, RED_ZONE + 24
    .cfi_restore rbp
    jmp .Lleave
end pass_system_call

.macro begin_frame size, alignment
    push_all %rbp
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    sub $\size, %rsp
    and $-\alignment, %rsp
.endm

.macro call_first_with_second
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
.endm

.macro end_frame
    leave
    .cfi_def_cfa rsp, 8
    ret
.endm

#define VECTORS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

function call_keeping_vectors
    begin_frame 256, 16
    .irp number, VECTORS
    movaps %xmm\number, 16 * \number(%rsp)
    .endr
    call_first_with_second
    .irp number, VECTORS
    movaps 16 * \number(%rsp), %xmm\number
    .endr
    end_frame
end call_keeping_vectors

#if __STDC_HOSTED__
/* The parts that xsave is to store: SSE, AVX and the three of AVX-512. They end within the first
 * 2,688 bytes. */
#define VECTOR_PARTS 0xe6

.hidden vector_width
function call_keeping_all_vectors
    cmpb $16, vector_width(%rip)
    jbe call_keeping_vectors
    begin_frame 2688, 64
    xor %edx, %edx
    /* xsave does not write all of its header, and xrstor faults unless the rest is zero. */
    .irp at, 512, 520, 528, 536, 544, 552, 560, 568
    mov %rdx, \at(%rsp)
    .endr
    mov $VECTOR_PARTS, %eax
    xsave (%rsp)
    call_first_with_second
    xor %edx, %edx
    mov $VECTOR_PARTS, %eax
    xrstor (%rsp)
    end_frame
end call_keeping_all_vectors

.globl copy_may_fault, copy_has_faulted
.hidden copy_may_fault, copy_has_faulted
function copy_checked
    mov %rdx, %rcx
copy_may_fault:
    rep movsb
    mov $1, %eax
    ret
copy_has_faulted:
    xor %eax, %eax
    ret
end copy_checked

/* For signal_frames.c: runs a handler on a moved frame. As in the kernel's frames, the stack begins
 * with the address that the handler returns to. */
function enter_signal_frame
    mov %rdi, %rsp
    mov %rsi, %rax
    mov %rdx, %rdi
    mov %rcx, %rsi
    mov %r8, %rdx
    jmp *%rax
end enter_signal_frame

/* The child runs on this stack, while the caller waits for it. */
function call_on_brief_thread
    mov %rdi, %r9
    mov %rsi, %r8
    mov %rdx, %rdi
    xor %esi, %esi
    mov $56, %eax /* clone */
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  .cfi_undefined rip
    sub $8, %rsp
    mov %r8, %rdi
    call *%r9
    xor %edi, %edi
    mov $60, %eax /* exit */
    syscall
end call_on_brief_thread
#endif

.section .note.GNU-stack, "", @progbits
