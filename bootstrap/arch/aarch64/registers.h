/* Reading and changing the interrupted code's registers in a signal handler. `machine` is the
 * handler's third argument. */
#ifndef BERTH_REGISTERS_H
#define BERTH_REGISTERS_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

/* How much of a ucontext has the general registers and the kernel's signal mask. */
#define UCONTEXT_HEAD offsetof(ucontext_t, uc_mcontext.__reserved)

enum {
    LINK_REGISTER = 30
};

static inline uintptr_t interrupted_code(const void *machine) {
    return ((const ucontext_t *)machine)->uc_mcontext.pc;
}

static inline uintptr_t interrupted_stack(const void *machine) {
    return ((const ucontext_t *)machine)->uc_mcontext.sp;
}

/* The link register, which may have a return address that is not on the stack. */
static inline uintptr_t interrupted_link(const void *machine) {
    return ((const ucontext_t *)machine)->uc_mcontext.regs[LINK_REGISTER];
}

/* Whether the handler that uses this was entered by the kernel, which begins the stack with the
 * siginfo and `machine`. A handler that another one calls may have been given only the signal's
 * number. */
#define IS_CALLED_BY_KERNEL(machine)                                                               \
    ((char *)(machine) == (char *)__builtin_dwarf_cfa() + sizeof(siginfo_t))

/* Has the thread go on elsewhere once the handler returns. If it had just made an indirect jump,
 * the new place would have to be a landing pad too, so the record of that jump is cleared. */
static inline void resume_at(void *machine, uintptr_t code, uintptr_t stack) {
    const uint64_t kind_of_jump = 3 << 10;
    mcontext_t *registers = &((ucontext_t *)machine)->uc_mcontext;
    registers->pc = code;
    registers->sp = stack;
    registers->pstate &= ~kind_of_jump;
}

/* For a thread that has just called a bad address: puts it back at that call. */
static inline void resume_at_call(void *machine) {
    resume_at(machine, ((ucontext_t *)machine)->uc_mcontext.regs[LINK_REGISTER] - 4,
              interrupted_stack(machine));
}

/* Has a function return to `target` in place of `code`. Its frame lies from `low` to `high`, and
 * `machine` is NULL unless it is the function that was interrupted. */
void return_divert(void *machine, uintptr_t low, uintptr_t high, uintptr_t code, uintptr_t target);

/* Has the thread go on as if an outer handler had returned, to `code` with that stack. The outer
 * handler's ucontext lies on that stack, and gets the signal mask and the signal stack from
 * `machine`. */
static inline void resume_after_handler(void *machine, uintptr_t code, uintptr_t stack) {
    const ucontext_t *inner = machine;
    ucontext_t *outer = (ucontext_t *)(stack + sizeof(siginfo_t));
    outer->uc_stack = inner->uc_stack;
    __builtin_memcpy(&outer->uc_sigmask, &inner->uc_sigmask, sizeof(uint64_t));
    resume_at(machine, code, stack);
}

#endif
