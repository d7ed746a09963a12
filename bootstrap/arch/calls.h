/* Calls that C cannot express: behind a barrier to exceptions, on another stack, into an
 * executable, or straight to the kernel. It also has the arithmetic of thread-local data. */
#ifndef BERTH_ARCH_CALLS_H
#define BERTH_ARCH_CALLS_H

#include "machine.h"

#include <stddef.h>
#include <stdint.h>

/* Calls function(argument). An exception that reaches this frame finds no handler. */
void call_behind_barrier(void (*function)(void *), void *argument);
/* As call_behind_barrier, but on another stack, which ends at `top`. */
void call_behind_barrier_on(void (*function)(void *), void *argument, void *top);
/* Enters an executable as the kernel would, but with no arguments on the stack. */
_Noreturn void jump_to_entry(uintptr_t entry);
/* Calls function(argument) on another stack, which ends at `top`. */
void call_on_stack(void (*function)(void *), void *argument, void *top);
/* An address to put in place of a return address. It calls return_trap_target, which must have been
 * set, and must not return. */
void return_trap(void);
extern void (*return_trap_target)(void);

/* The calling thread's address for an offset in a module's thread-local data. */
void *thread_local_address(size_t module_id, size_t offset);
/* How much static TLS is in use up to and including a module's block, if that lies in it. */
size_t static_tls_extent(const void *block, size_t size);
/* How much static TLS may be in use once blocks of `added` bytes in all have been put after
 * `start`. */
size_t static_tls_after(size_t start, size_t added, size_t alignment);

/* Calls function(argument) on a thread made by clone with those flags, which must have CLONE_VFORK.
 * The thread shares the caller's thread-local data. Gives its id, or a negative errno. */
long call_on_brief_thread(void (*function)(void *), void *argument, unsigned long flags);

/* A system call with up to six arguments of any type. It gives a negative errno on failure, and is
 * no cancellation point. */
#define SYSTEM_CALL(...) SYSTEM_CALL_OF_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_OF_SIX(number, a, b, c, d, e, f, ...)                                          \
    system_call_with(number, (uintptr_t[6]){(uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c),        \
                                            (uintptr_t)(d), (uintptr_t)(e), (uintptr_t)(f)})

#endif
