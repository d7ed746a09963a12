/* What C cannot say. arch/calls.h and thunk.c describe each function. */

#define STACK_PROBE 4000 /* as in machine.h */

.macro function name
    .text
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
    endbr64
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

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

.macro push_all registers:vararg
        .irp register, \registers
        push \register
        .cfi_adjust_cfa_offset 8
        .endr
.endm

function pass_wrapped_call
        test %rax, -STACK_PROBE(%rsp)
        push_all %rax, (%r11), %r10, %r9, %r8, %rcx, %rdx, %rsi, %rdi
        mov %rsp, %rdi
        call *8(%r10)
        add $72, %rsp
        .cfi_adjust_cfa_offset -72
        ret
end pass_wrapped_call

/* Called in place of a system call, with its registers. r11 points at a function and its first
 * argument; the function also gets the call's number and the address of its six arguments. */
function pass_system_call
        push_all %rbp
        .cfi_offset rbp, -16
        mov %rsp, %rbp
        .cfi_def_cfa_register rbp
        .irp register, %r9, %r8, %r10, %rdx, %rsi, %rdi
        push \register
        .endr
        mov 8(%r11), %rdi
        mov %rax, %rsi
        mov %rsp, %rdx
        and $-16, %rsp
        call *(%r11)
        lea -48(%rbp), %rsp
        .irp register, %rdi, %rsi, %rdx, %r10, %r8, %r9, %rbp
        pop \register
        .endr
        .cfi_def_cfa rsp, 8
        ret
end pass_system_call

/* A return address is replaced by this one's. The byte before it is for unwinders to find. */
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

function call_on_stack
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
end call_on_stack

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
