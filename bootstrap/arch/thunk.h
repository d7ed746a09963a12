/* How a hook learns who called it.
 *
 * The return address will not do, since tail calls lose it. So a module's import is bound to a
 * thunk: a few instructions in that module's image, which pass the module on. */
#ifndef BERTH_ARCH_THUNK_H
#define BERTH_ARCH_THUNK_H

#include "machine.h"

#include <stdbool.h>
#include <stdint.h>

struct module;

enum thunk_kind {
    THUNK_FIRST, /* the module is a further, first argument */
    THUNK_ASIDE, /* the arguments stay as they are, and hook_caller() gives the module */
    /* The target is a record whose second word is the function to call. That function gets a
     * pointer to eight words: the six arguments, the record's address and the module's. */
    THUNK_WRAPPING
};

/* Writes a thunk that goes to `target`. It passes the module that *caller has at the time of the
 * call. */
void thunk_write(unsigned char code[THUNK_SIZE], enum thunk_kind kind, const void *target,
                 struct module *const *caller);
struct module *hook_caller(void);

/* As thunk_write, for code that is mapped at many addresses. The pointer to the module lies at
 * `cell`, which the thunk finds relative to its own address. */
struct code_writer;
void thunk_write_near(struct code_writer *writer, enum thunk_kind kind, const void *target,
                      uint64_t cell);

#endif
