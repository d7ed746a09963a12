/* The registers that a signal handler is given. */
#ifndef BERTH_ARCH_X86_64_REGISTERS_H
#define BERTH_ARCH_X86_64_REGISTERS_H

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

#endif
