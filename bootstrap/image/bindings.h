/* Deciding where an image's symbols bind, where that is not left to glibc. */
#ifndef BERTH_IMAGE_BINDINGS_H
#define BERTH_IMAGE_BINDINGS_H

#include "base/list.h"
#include "image.h"
#include "module.h"
#include "patcher.h"

#include <stdbool.h>
#include <stdint.h>

/* What bindings_write has found out, which the rest of the image depends on. */
struct bindings {
    struct list hooks;        /* those that need a thunk, in the thunks' order */
    bool all_hooks;           /* the module imports dlsym, so it gets every thunk */
    bool changes_definitions; /* so later lookups need the image's symbol table */
    bool redirects;           /* some definitions lie in other modules */
    unsigned traits;          /* enum trait */
};

/* Changes the image's symbols. `thunks` is the address in the image at which the thunks will lie.
 * The caller frees `hooks`. False if memory ran out. */
bool bindings_write(struct bindings *bindings, struct patcher *patcher, const struct module *module,
                    const struct link_job *job, uint64_t thunks);

#endif
