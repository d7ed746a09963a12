/* Saving and restoring a context's memory: the modules' data, the heap, the stacks and the
 * mappings. Private memory gets its contents back. A shared mapping keeps its contents, and only
 * gets its place and access back. */
#ifndef BERTH_CONTAIN_CHECKPOINT_SAVED_MEMORY_H
#define BERTH_CONTAIN_CHECKPOINT_SAVED_MEMORY_H

#include "areas.h"
#include "base/list.h"
#include "berth.h"
#include "contain/heap/mappings.h"
#include "contain/heap/spans.h"
#include "page_store.h"

#include <stdbool.h>
struct context;
struct saved_modules;

struct saved_memory {
    struct spans spans;
    struct memory_use use;
    struct version *version;
};

/* What all of a context's checkpoints have in common. A zeroed one is empty. */
struct memory_keeper {
    struct page_store store;
    struct areas areas;
    const struct saved_memory *listed; /* the one that `areas` was made for; or NULL */
    unsigned mapped_file;              /* which of the store's files the context has mapped */
    struct list saved;
};

/* These are for a context in which no thread runs. A failed save changes nothing. */
berth_status memory_save(struct context *context, struct memory_keeper *keeper,
                         struct saved_memory *saved);
/* Refuses a restore that could not undo what the context has done. */
berth_status memory_check_restore(struct context *context, const struct saved_memory *saved,
                                  const struct saved_modules *modules);
berth_status memory_restore(struct context *context, struct memory_keeper *keeper,
                            const struct saved_memory *saved);

void memory_discard(struct context *context, struct memory_keeper *keeper,
                    struct saved_memory *saved);
void memory_keeper_free(struct memory_keeper *keeper);

/* Whether a checkpoint copies the mapping's pages. */
static inline bool mapping_has_contents(struct mapping mapping) {
    return mapping.kind != MAPPING_SHARED &&
           (mapping.marks & (MARK_WAS_WRITABLE | MARK_WIPED_ON_FORK)) == MARK_WAS_WRITABLE;
}

#endif
