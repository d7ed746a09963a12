/* Replacing functions in the template. Binding a module's import to a hook is not enough, since
 * libc calls its own malloc, exit and fork directly. So the function's first instruction becomes a
 * jump.
 */
#ifndef BERTH_CONTAIN_LIBC_ENTRIES_H
#define BERTH_CONTAIN_LIBC_ENTRIES_H

#include "arch/system_calls.h"
#include "berth.h"
#include "template.h"

enum {
    MOST_REPLACED = 200
};

/* Replaces each function for which a contained context has a hook. */
berth_status entries_replace(struct libc_template *template, struct code_writer *writer);

#endif
