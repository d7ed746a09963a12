/* Reading and changing the interrupted code's registers in a signal handler. `machine` is the
 * handler's third argument. */
#ifndef BERTH_ARCH_X86_64_REGISTERS_H
#define BERTH_ARCH_X86_64_REGISTERS_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

/* How much of a ucontext has the general registers and the kernel's signal mask. */
#define UCONTEXT_HEAD (offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t))

static inline uintptr_t interrupted_code(const void *machine) {
    return (uintptr_t)((const ucontext_t *)machine)->uc_mcontext.gregs[REG_RIP];
}

static inline uintptr_t interrupted_stack(const void *machine) {
    return (uintptr_t)((const ucontext_t *)machine)->uc_mcontext.gregs[REG_RSP];
}

/* A return address that is in a register, and perhaps not on the stack. x86-64 has none. */
static inline uintptr_t interrupted_link(const void *machine) {
    (void)machine;
    return 0;
}

/* Whether the handler that uses this was entered by the kernel, which puts `machine` just above the
 * return address. A handler that another one calls may have been given only the signal's number. */
#define IS_CALLED_BY_KERNEL(machine) ((void *)(machine) == __builtin_dwarf_cfa())

/* Has the thread go on elsewhere once the handler returns. */
static inline void resume_at(void *machine, uintptr_t code, uintptr_t stack) {
    ((ucontext_t *)machine)->uc_mcontext.gregs[REG_RIP] = (greg_t)code;
    ((ucontext_t *)machine)->uc_mcontext.gregs[REG_RSP] = (greg_t)stack;
}

/* For a thread that has just called a bad address: puts it back at that call. */
static inline void resume_at_call(void *machine) {
    const uintptr_t *stack = (const uintptr_t *)interrupted_stack(machine);
    resume_at(machine, *stack - 1, (uintptr_t)(stack + 1));
}

/* Has a function return to `target` in place of `code`. Its frame lies from `low` to `high`, and
 * `machine` is NULL unless it is the function that was interrupted. */
static inline void return_divert(void *machine, uintptr_t low, uintptr_t high, uintptr_t code,
                                 uintptr_t target) {
    uintptr_t *place = (uintptr_t *)high - 1;
    (void)machine, (void)low;
    if (*place == code)
        *place = target;
}

/* Has the thread go on as if an outer handler had returned, to `code` with that stack. The outer
 * handler's ucontext lies on that stack, and gets the signal mask and the signal stack from
 * `machine`. */
static inline void resume_after_handler(void *machine, uintptr_t code, uintptr_t stack) {
    const ucontext_t *inner = machine;
    ((ucontext_t *)stack)->uc_stack = inner->uc_stack;
    __builtin_memcpy(&((ucontext_t *)stack)->uc_sigmask, &inner->uc_sigmask, sizeof(uint64_t));
    resume_at(machine, code, stack);
}

#endif
