/* How a hook learns who called it.
 *
 * The return address will not do, since tail calls lose it. So a module's import is bound to a
 * thunk in that module's image, which passes the module on. */
#ifndef BERTH_THUNK_H
#define BERTH_THUNK_H

#include "support.h"

struct module;

enum hook_style {
    HOOK_WATCHED,      /* not replaced; importing it only sets traits */
    HOOK_PLAIN,        /* has no use for its caller, and so needs no thunk */
    HOOK_CALLER_FIRST, /* gets the module ahead of up to five integer or pointer arguments */
    HOOK_CALLER_ASIDE  /* variadic or wider; calls hook_caller() before all else */
};

/* What a module's imports say about it. */
enum trait {
    TRAIT_PROTECTS_MEMORY = 1 << 0,
    TRAIT_SETS_VARIABLES = 1 << 1, /* may leave libc's variables pointing into itself */
    TRAIT_PARSES_OPTIONS = 1 << 2
};

struct hook {
    const char *name;
    any_function function;
    enum hook_style style;
    unsigned traits;
    bool executables_only;
};

/* hooks/table.c */
const struct hook *hook_find(const char *name);
/* Of those that need a thunk. */
size_t hook_count(void);
const struct hook *hook_at(size_t index);

enum {
    THUNK_SIZE = 40
};
void thunk_write(unsigned char code[THUNK_SIZE], const struct hook *hook,
                 struct module *const *caller);
/* The address to give `module`, which imports dlsym, for a hook; NULL if it is not replaced. */
void *hook_address(const struct module *module, const struct hook *hook);
struct module *hook_caller(void);

/* trampolines.S */
/* Calls function(argument). An exception that reaches this frame finds no handler. */
void call_behind_barrier(void (*function)(void *), void *argument);
/* Enters an executable as the kernel would, but for its arguments. */
_Noreturn void jump_to_entry(uintptr_t entry);

#endif
