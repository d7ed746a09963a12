/* A **hook** is a function of berth's that a module's import is bound to, in place of libc's. Most
 * are reached through a **thunk**, a few instructions in the image that pass on which module is
 * calling. This is how hooks are declared, and found by name. */
#ifndef BERTH_IMAGE_HOOK_H
#define BERTH_IMAGE_HOOK_H

#include "arch/thunk.h"
#include "base/list.h"
#include "base/macros.h"
#include "module.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum hook_style {
    HOOK_WATCHED,      /* not replaced; importing it only sets traits */
    HOOK_PLAIN,        /* has no use for its caller, and so needs no thunk */
    HOOK_CALLER_FIRST, /* gets the module ahead of up to five integer or pointer arguments */
    HOOK_CALLER_ASIDE, /* variadic or wider; calls hook_caller() before all else */
    HOOK_WRAPPING      /* serves several names; see hook_wrapped */
};

/* What a module's imports say about it. */
enum trait {
    TRAIT_PROTECTS_MEMORY = 1 << 0,
    TRAIT_SETS_VARIABLES = 1 << 1, /* may leave libc's variables pointing into itself */
    TRAIT_PARSES_OPTIONS = 1 << 2,
    TRAIT_LEAVES_POINTERS = 1 << 3, /* berth or libc may come to keep an address in it */
    TRAIT_LOCKS_FILES = 1 << 4
};

enum hook_flag {
    HOOK_IN_EXECUTABLES = 1 << 0,
    HOOK_LEAVES_NOTHING = 1 << 1, /* it keeps no address in the module past the destructors */
    /* The hook does not call libc's function, so it would hide a preloaded one. It gives way to
     * that instead. */
    HOOK_YIELDS_TO_PRELOAD = 1 << 2,
    HOOK_NOT_IN_EXECUTABLES = 1 << 3,
    /* A hook calls the version of libc's function that berth was built with. An import that names
     * another one goes past the hook, unless the row has one of these two flags. */
    HOOK_FOR_ANY_VERSION = 1 << 4,  /* it replaces the function, and calls no version */
    HOOK_FOR_EACH_VERSION = 1 << 5, /* it is wrapping; a second row, its twin, wraps the other */
    /* In a contained context a hook lies in the copy of libc, and gets that copy as its caller. One
     * with this flag has a thunk in each module, and gets the module. */
    HOOK_NEEDS_MODULE = 1 << 6,
    /* With these, libc's own function runs in place of the hook on a thread that is in the context;
     * with the second, only if the first argument also lies in the context's heap. */
    HOOK_WHEN_OUTSIDE = 1 << 7,
    HOOK_WHEN_FOREIGN = 1 << 8
};

struct hook {
    const char *name;
    any_function function;
    uint8_t style;  /* enum hook_style */
    uint8_t traits; /* enum trait */
    uint16_t flags; /* enum hook_flag */
    int16_t detail; /* tells a wrapping hook's names apart */
    uint16_t other; /* an earlier row of that name to try next, as its place plus one; or 0 */
    /* libc's function once the hook is in force, or its offset in a copy. */
    _Atomic(void *) wrapped;
    _Atomic(const char *) version; /* of a twin, once it is in force */
};

/* A family is a function that adds its rows to a table. Static rows would have to be relocated at
 * the start of every process, whether it comes to need hooks or not. */
struct hook_table;
typedef void hook_family(struct hook_table *table);
void hooks_add(struct hook_table *table, const struct hook *rows, size_t count);

/* The rows. The function may be followed by further members, such as `.flags`. It gets:
 *
 *   PLAIN           libc's arguments
 *   WITH_CALLER     the calling module, and then up to five integer or pointer arguments
 *   VARIADIC        libc's arguments, however many; before all else it calls hook_caller()
 *   IN_EXECUTABLES  as PLAIN, but only in a context that runs an executable
 *   PASSING         as WITH_CALLER, for a call that leaves nothing pointing into the module
 *   WRAPPING        a struct wrapped_call, so that one function can serve many names
 *   VERSIONED       the same, for a function of which libc has two versions
 *
 * WATCHED replaces nothing. It only marks a module that imports the name, which suits a variable.
 */
#define HOOK(symbol, how, ...)                                                                     \
    { .name = (symbol), .style = (how), .function = (any_function)__VA_ARGS__ }
#define PLAIN(symbol, ...) HOOK(symbol, HOOK_PLAIN, __VA_ARGS__)
#define WITH_CALLER(symbol, ...) HOOK(symbol, HOOK_CALLER_FIRST, __VA_ARGS__)
#define VARIADIC(symbol, ...) HOOK(symbol, HOOK_CALLER_ASIDE, __VA_ARGS__)
#define IN_EXECUTABLES(symbol, handler) PLAIN(symbol, handler, .flags = HOOK_IN_EXECUTABLES)
#define PASSING(symbol, handler) WITH_CALLER(symbol, handler, .flags = HOOK_LEAVES_NOTHING)

#define WRAPPING(symbol, ...) HOOK(symbol, HOOK_WRAPPING, __VA_ARGS__)

#define VERSIONED(symbol, ...) WRAPPING(symbol, __VA_ARGS__, .flags = HOOK_FOR_EACH_VERSION)
#define WATCHED(symbol, trait)                                                                     \
    { .name = (symbol), .style = HOOK_WATCHED, .traits = (trait) }

/* Which hooks a module gets, beside those that all get. */
enum hook_set {
    HOOKS_FOR_EXECUTABLE = 1 << 0,
    HOOKS_FOR_CONTAINED = 1 << 1
};

/* Sets the families of hooks for ordinary contexts, or those for contained ones. */
void hooks_install(bool is_contained, hook_family *const *families, size_t count);
/* Builds the table, which must be done before the first search. A program that runs as a process
 * needs none. False if memory ran out. */
bool hooks_prepare(bool is_contained);
/* The row of that name for ordinary contexts, whether it is in force or not; or NULL. */
const struct hook *hook_find(const char *name);
/* The same for contained contexts. */
const struct hook *hook_of_contained(const char *name);
/* Whether the hook lies in a contained context's copy of libc, provided that libc has the name. A
 * module then needs no thunk for it. */
bool hook_is_in_libc(const struct hook *hook);
enum thunk_kind hook_thunk_kind(const struct hook *hook);
/* The hook that takes the place of that name for a module, or NULL. `version` may be NULL. */
const struct hook *hook_in_force(const char *name, const char *version, unsigned set);
/* The hooks that need a thunk, in the order that their thunks have in an image with all of them. */
const struct list *hooks_with_thunks(unsigned set);

/* Writes the thunk of a hook that is not plain. The thunk reads *caller at each call, since a
 * cached image serves one module after another. */
void hook_write_thunk(unsigned char *code, const struct hook *hook, struct module *const *caller);

/* The traits of a module that imports the hook. */
unsigned hook_traits(const struct hook *hook);
/* What dlsym gives `module` for a hook; NULL for a watched name. Unless the hook is plain, the
 * module's image must have all thunks. */
void *hook_address(const struct module *module, const struct hook *hook, unsigned set);
/* A wrapping hook gets up to six integer or pointer arguments, and gives such a result. */
struct wrapped_call {
    uintptr_t arguments[6];
    const struct hook *hook;
    const struct module *caller;
};

/* Makes the call that the module would have made without the hook. */
uintptr_t hook_wrapped(const struct wrapped_call *call);

#endif
