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
    THUNK_ASIDE, /* hook_caller() gives it */
    /* The target is a record whose second word is the function. That gets the address of the six
     * arguments, followed by the record's and the module's. */
    THUNK_WRAPPING
};

/* Writes a thunk that goes to `target`, with the value that *caller then has. */
void thunk_write(unsigned char code[THUNK_SIZE], enum thunk_kind kind, const void *target,
                 struct module *const *caller);
struct module *hook_caller(void);

/* The same for code that is mapped at many addresses: the module's pointer lies at `cell`. */
struct code_writer;
void thunk_write_near(struct code_writer *writer, enum thunk_kind kind, const void *target,
                      uint64_t cell);

#endif
