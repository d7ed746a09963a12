/* Deciding where an image's symbols bind, where that is not left to glibc. */
#ifndef BERTH_IMAGE_BINDINGS_H
#define BERTH_IMAGE_BINDINGS_H

#include "base/list.h"
#include "image.h"
#include "module.h"
#include "patcher.h"

#include <stdbool.h>
#include <stdint.h>

/* bindings.c */
struct bindings {
    struct list hooks; /* those that need a thunk, in the thunks' order */
    bool all_hooks;
    bool changes_definitions; /* so later lookups need the image's symbol table */
    bool redirects;           /* some definitions lie in other modules */
    unsigned traits;
};

/* Changes the image's symbols. The caller frees `hooks`. */
bool bindings_write(struct bindings *bindings, struct patcher *patcher, const struct module *module,
                    const struct link_job *job, uint64_t thunks);

#endif
