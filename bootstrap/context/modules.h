/* A context's modules: finding, adding and unmapping them. */
#ifndef BERTH_CONTEXT_MODULES_H
#define BERTH_CONTEXT_MODULES_H

#include "base/list.h"
#include "base/macros.h"
#include "berth.h"
#include "context.h"
#include "image/image.h"
#include "image/module.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_MODULES = 4096,
    MAX_DEPTH = 256 /* of a chain of dependencies */
};

/* The modules that one load added. */
struct batch {
    struct batch *previous;
    struct batch *later; /* only a reset sets and reads this */
    struct module *first;
    struct module *last;
    bool is_opened_by_code;
    bool is_program;
    unsigned saves;        /* the checkpoints that have it; it stays mapped for them */
    struct link_job job;   /* how its private modules are linked */
    struct image_set *set; /* NULL if it has none, and once they are unmapped */
};

#define FOR_EACH_MODULE(each, context)                                                             \
    for (struct module * (each) = (context)->modules.first; (each); (each) = (each)->next)

/* A thread that walks the modules without the lock does so between these calls, so that no dlclose
 * frees one meanwhile. Both are async-signal-safe. */
static inline void modules_begin_reading(const struct context *context) {
    ((struct context *)context)->modules.readers++;
}

static inline void modules_end_reading(const struct context *context) {
    ((struct context *)context)->modules.readers--;
}

/* The entry that a loader's request for `name` means, or NULL. */
struct module *context_find_module(const struct context *context, const char *name);
/* The same, but also by the real file's path or its last part, as a host may name it. */
berth_status context_require_module(const struct context *context, const char *name,
                                    struct module **out);
struct module *context_module_at(const struct context *context, uintptr_t address);
bool context_contains(const struct context *context, uintptr_t address);
/* The context that must answer for a function that `caller` hands to libc: the caller's, unless
 * the function is another's, as when an imported library starts a thread for its importer. */
struct context *context_answering_for(const struct module *caller, any_function function);

/* Appends the modules, which the context then owns, as one batch. */
void context_add_batch_locked(struct context *context, struct batch *batch,
                              const struct list *modules);
/* Unmaps the retired batches and those after `kept`, and confirms it. False if one stays. */
bool context_unlink(struct context *context, const struct batch *kept);
/* Frees the retired batches and those after `kept`, with their modules. They must be unmapped. */
void context_drop_batches(struct context *context, const struct batch *kept);
/* Has glibc unmap the batch's modules, unless that was done before. */
void batch_close(struct context *context, struct batch *batch);
/* For a batch that no context owns, and that is not linked. */
void batch_free(struct batch *batch);
/* Makes the modules ready to be constructed again, as before any program was loaded. */
void context_renew_modules(struct context *context);
/* Completes each module's `uses`. False if memory ran out. */
bool context_find_uses_locked(struct context *context);
/* Takes a batch off the context's list. context_free_retired unmaps and frees it, once no thread is
 * walking the modules. */
void context_retire_batch_locked(struct context *context, struct batch *batch);
/* The same for a batch that is off the list already. */
void context_retire_unlisted_locked(struct context *context, struct batch *batch);
void context_free_retired(struct context *context);

#endif
