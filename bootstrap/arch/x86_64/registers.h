/* The registers that a signal handler is given. */
#ifndef BERTH_ARCH_X86_64_REGISTERS_H
#define BERTH_ARCH_X86_64_REGISTERS_H

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

static inline uintptr_t interrupted_code(const void *machine) {
    return (uintptr_t)((const ucontext_t *)machine)->uc_mcontext.gregs[REG_RIP];
}

static inline uintptr_t interrupted_stack(const void *machine) {
    return (uintptr_t)((const ucontext_t *)machine)->uc_mcontext.gregs[REG_RSP];
}

/* Whether the handler that uses this was entered by the kernel, which puts `machine` just above the
 * return address. One that another handler calls may have been given only the signal's number. */
#define IS_CALLED_BY_KERNEL(machine) ((void *)(machine) == __builtin_dwarf_cfa())
/* Whether the thread was blocked in a system call: that is about to be made again, or has given
 * EINTR. The instruction leaves the address after it in rcx. */
static inline bool was_blocked(const void *machine) {
    const greg_t *registers = ((const ucontext_t *)machine)->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] + 2 ||
           (registers[REG_RCX] == registers[REG_RIP] && registers[REG_RAX] == -EINTR);
}

/* Has the thread go on elsewhere once the handler returns. */
static inline void resume_at(void *machine, uintptr_t code, uintptr_t stack) {
    ((ucontext_t *)machine)->uc_mcontext.gregs[REG_RIP] = (greg_t)code;
    ((ucontext_t *)machine)->uc_mcontext.gregs[REG_RSP] = (greg_t)stack;
}

/* Where a callee keeps the address by which it returns to a frame with that stack pointer. */
static inline uintptr_t *return_address_at(uintptr_t stack) {
    return (uintptr_t *)stack - 1;
}

/* Has the thread go on as if an outer handler had returned, to `code` with that stack. The outer
 * handler's record, which lies there, gets the mask and the signal stack that are in force. */
static inline void resume_after_handler(void *machine, uintptr_t code, uintptr_t stack) {
    const ucontext_t *inner = machine;
    ((ucontext_t *)stack)->uc_stack = inner->uc_stack;
    __builtin_memcpy(&((ucontext_t *)stack)->uc_sigmask, &inner->uc_sigmask, sizeof(uint64_t));
    resume_at(machine, code, stack);
}

#endif
