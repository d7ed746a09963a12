/* The entry point of a program that links nothing, such as a pack's stub, and the jump by which it
 * hands its process to another program without an exec. */
#ifndef BERTH_ENTRY_H
#define BERTH_ENTRY_H

#include <stddef.h>
#include <stdint.h>

/* Defines the entry point. The function gets what the kernel has put on the stack. */
#define ENTRY_POINT(function)                                                                      \
    __asm__(".text\n.globl _start\n_start:\nbti c\nmov x29, 0\nmov x0, sp\nbl " #function)

/* Puts the words on the stack, and starts the code as the kernel would. */
static inline _Noreturn void enter_with_stack(uintptr_t entry, const uintptr_t *words,
                                              size_t count) {
    register uintptr_t target __asm__("x16") = entry;
    __asm__ volatile("sub x0, sp, %[count], lsl 3\n"
                     "and sp, x0, -16\n"
                     "1: subs %[count], %[count], 1\n"
                     "ldr x0, [%[words], %[count], lsl 3]\n"
                     "str x0, [sp, %[count], lsl 3]\n"
                     "b.ne 1b\n"
                     "mov x0, 0\n"
                     "br %[target]"
                     : [count] "+&r"(count)
                     : [words] "r"(words), [target] "r"(target)
                     : "x0", "cc", "memory");
    __builtin_unreachable();
}

#endif
