/* A hook is a function of berth's that a module's import is bound to, in place of libc's. */
#ifndef BERTH_IMAGE_HOOK_H
#define BERTH_IMAGE_HOOK_H

#include "base/list.h"
#include "base/macros.h"
#include "module.h"

#include <stdbool.h>
#include <stddef.h>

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
/* The rows of a family's table, which ends with {0}. */
#define HOOK(symbol, handler, how)                                                                 \
    { .name = (symbol), .function = (any_function)(handler), .style = (how) }
#define PLAIN(symbol, handler) HOOK(symbol, handler, HOOK_PLAIN)
#define WITH_CALLER(symbol, handler) HOOK(symbol, handler, HOOK_CALLER_FIRST)
#define VARIADIC(symbol, handler) HOOK(symbol, handler, HOOK_CALLER_ASIDE)
#define WATCHED(symbol, trait)                                                                     \
    { .name = (symbol), .style = HOOK_WATCHED, .traits = (trait) }
#define IN_EXECUTABLES(symbol, handler)                                                            \
    {                                                                                              \
        .name = (symbol), .function = (any_function)(handler), .style = HOOK_PLAIN,                \
        .executables_only = true                                                                   \
    }

/* Makes the families' hooks known, for good. Later calls do nothing. False if memory ran out. */
bool hooks_install(const struct hook *const *families, size_t count);
const struct hook *hook_find(const char *name);
/* The hooks that need a thunk, in the order that their thunks have in an image with all of them. */
const struct list *hooks_with_thunks(void);
/* The address to give `module`, which imports dlsym, for a hook; NULL if it is not replaced. */
void *hook_address(const struct module *module, const struct hook *hook);

#endif
