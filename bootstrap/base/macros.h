/* Small helpers that C lacks. */
#ifndef BERTH_BASE_MACROS_H
#define BERTH_BASE_MACROS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
/* NOLINTNEXTLINE(bugprone-sizeof-expression): arrays of pointers are meant too */
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
/* The initial-exec model never allocates on a thread's first use of a variable, so such a variable
 * is safe in signal handlers and after fork. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* Hints to the compiler, for code whose time is counted in nanoseconds. */
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define OUT_OF_LINE __attribute__((noinline))
#define ALL_INLINE __attribute__((flatten)) /* inlines its callees, unless they are OUT_OF_LINE */

/* Keeps the functions of a guarded call together, from the start of a page. Beside an interpreter,
 * the call's time varies by a tenth with their place in a page, which changes to unrelated code
 * would otherwise move. The benchmark python-contained shows it. */
#define CALL_PATH __attribute__((section(".text.hot"), aligned(64)))
#define CALL_PATH_START __attribute__((section(".text.hot"), aligned(4096)))

/* Puts a large zeroed variable in a section of its own. The small variables then lie together, and
 * a start touches fewer pages. */
#define LARGE __attribute__((section(".bss.large")))

typedef void (*any_function)(void);

/* ISO C has no cast between data and function pointers; POSIX, for dlsym's sake, does. */
static inline any_function as_function(const void *address) {
    return (any_function)(uintptr_t)address;
}
static inline void *as_address(any_function function) {
    return (void *)(uintptr_t)function;
}

#endif
