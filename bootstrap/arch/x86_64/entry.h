/* The entry point of a program that links nothing, such as a pack's stub, and the jump by which it
 * hands its process to another program without an exec. */
#ifndef BERTH_ENTRY_H
#define BERTH_ENTRY_H

#include <stddef.h>
#include <stdint.h>

/* Defines the entry point. The function gets what the kernel has put on the stack. */
#define ENTRY_POINT(function)                                                                      \
    __asm__(".text\n.globl _start\n_start:\nxor %ebp, %ebp\nmov %rsp, %rdi\ncall " #function)

/* Puts the words on the stack, and starts the code as the kernel would. */
static inline _Noreturn void enter_with_stack(uintptr_t entry, const uintptr_t *words,
                                              size_t count) {
    __asm__ volatile("lea (,%%rcx,8), %%rdx\n"
                     "sub %%rdx, %%rsp\n"
                     "and $-16, %%rsp\n"
                     "mov %%rsp, %%rdi\n"
                     "rep movsq\n"
                     "xor %%edx, %%edx\n"
                     "xor %%ebp, %%ebp\n"
                     "jmp *%%rax"
                     :
                     : "a"(entry), "S"(words), "c"(count)
                     : "memory");
    __builtin_unreachable();
}

#endif
