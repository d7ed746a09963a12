/* How a hook learns who called it.
 *
 * The return address will not do, since tail calls lose it. So a module's import is bound to a
 * thunk: a few instructions in that module's image, which pass the module on. */
#ifndef BERTH_ARCH_THUNK_H
#define BERTH_ARCH_THUNK_H

#include "base/macros.h"
#include "machine.h"

#include <stdbool.h>

struct module;

/* Writes a thunk that jumps to `hook` with the value that *caller then has: as a further, first
 * argument, or if `aside`, for hook_caller() to give. */
void thunk_write(unsigned char code[THUNK_SIZE], any_function hook, bool aside,
                 struct module *const *caller);
struct module *hook_caller(void);

#endif
