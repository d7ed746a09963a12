/* A resource is one kind of thing that a context leaves in the process, such as timers or keys. It
 * keeps its own state in each context, and gives one record of steps. Unload, reset and fork walk
 * the table of these records, passing over those that the context has never used. */
#ifndef BERTH_CONTEXT_RESOURCE_H
#define BERTH_CONTEXT_RESOURCE_H

#include "berth.h"
#include "context.h"
#include "image/module.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* Where a resource's state lies in every context. resources_install fills in the rest. */
struct resource_slot {
    size_t size;
    size_t offset;
    uint64_t bit;
};

#define RESOURCE_STATE(type) (&(struct resource_slot){.size = sizeof(type)})
/* The offset is a dummy. An all-zero slot would lie in .bss, on another page than the other slots,
 * and the start of a process touches each of them. */
#define NO_RESOURCE_STATE (&(struct resource_slot){.offset = 1})

struct batch;

typedef void resource_step(struct context *context);

/* Every step may be NULL. They are listed as an unload takes them, and called without the lock. If
 * an unload meets a new holder, its next attempt takes the steps again. */
struct resource {
    struct resource_slot *slot;
    unsigned traits;   /* enum trait: linking a module with one of these uses the resource */
    bool is_contained; /* every contained context uses it, and no other has room for it */
    /* Once, before the process's first context. */
    void (*prepare)(void);
    /* The batch's modules are linked, and none of their code has run. */
    berth_status (*linked)(struct context *context, const struct batch *batch);

    /* A module is about to be unmapped. */
    void (*unlinking)(struct context *context, const struct module *module);
    /* The unload has been requested, or a reset begins. Others may still hold the context. */
    resource_step *withdraw;
    /* Nothing else holds the context. False, with the context's obstacle set, if this resource
     * still does. */
    bool (*let_go)(struct context *context);
    /* Stops what could start the context's code unasked. Taken before the destructors, and again
     * after them; also when an executable ends. */
    resource_step *quiet;
    /* Runs the context's own cleanup for the calling thread, ahead of the exit handlers. */
    resource_step *destroy;
    /* Ends the context's own threads after the destructors, if the unload is not to wait for them.
     * False if one stays. */
    bool (*end_threads)(struct context *context);
    /* Takes back all else that the context has left. The modules are still mapped, but their code
     * will not run again. */
    resource_step *undo;
    /* The modules are unmapped. */
    resource_step *free;
    /* In a reset, in place of `free`. Without it, the state is freed and then zeroed. */
    resource_step *reset;

    /* Checkpoints. A resource that has no `restore` is taken back to nothing by the steps above, if
     * it has `no_checkpoint` or was first used since the checkpoint. Otherwise it stays as it is.
     */
    const char *no_checkpoint;                /* follows "it has", as the reason for refusing one */
    bool (*is_idle)(struct context *context); /* `no_checkpoint` does not apply just now */
    /* It must change nothing, since another resource may refuse the checkpoint. *saved is NULL
     * beforehand. */
    berth_status (*save)(struct context *context, void **saved);
    /* The context is stopped and has no threads. If this fails, it stays stopped. */
    berth_status (*restore)(struct context *context, void *saved);
    /* All has been restored, and its code may run again. */
    void (*resume)(struct context *context, void *saved);
    void (*discard)(struct context *context, void *saved); /* free() by default */

    /* exit() has jumped out of the context's code on the calling thread. */
    resource_step *after_jump;
    /* In a forked child. It may not take the lock. */
    resource_step *after_fork;
};

struct saved_resources {
    uint64_t used;
    void *states[64];
};

/* Once, before any context exists. The steps are taken in the table's order. */
void resources_install(const struct resource *const *table, size_t count);
/* The bytes that the states take: of the resources that only contained contexts have, or of the
 * others. */
size_t resources_size(bool is_contained);

/* The resource's state, which begins zeroed. Async-signal-safe, as is the next. */
static inline void *resource_state(const struct context *context, const struct resource *resource) {
    return (resource->is_contained ? context->contained_states : (char *)context->resource_states) +
           resource->slot->offset;
}

/* The same, and from now on the context takes the resource's steps. */
static inline void *resource_use(struct context *context, const struct resource *resource) {
    if (!(context->resources_used & resource->slot->bit))
        context->resources_used |= resource->slot->bit;
    return resource_state(context, resource);
}

/* Marks the context as using every resource that only a contained context has. */
void resources_begin_contained(struct context *context);
/* Takes the `undo` and `free` steps of just those resources. */
void resources_end_contained(struct context *context);

/* These take the step of that name for each resource that the context uses. */
berth_status resources_linked(struct context *context, const struct batch *batch);
void resources_unlinking(struct context *context, const struct module *module);
void resources_withdraw(struct context *context);
bool resources_let_go(struct context *context);
void resources_quiet(struct context *context);
void resources_destroy(struct context *context);
bool resources_end_threads(struct context *context);
void resources_undo(struct context *context);
void resources_free(struct context *context);
void resources_reset(struct context *context);
/* For a resource's `save`: a copy of those bytes. */
berth_status save_bytes(void **saved, const void *bytes, size_t size);
berth_status resources_save(struct context *context, struct saved_resources *saved);
berth_status resources_restore(struct context *context, const struct saved_resources *saved);
void resources_resume(struct context *context, const struct saved_resources *saved);
void resources_discard(struct context *context, struct saved_resources *saved);
void resources_after_jump(struct context *context);
void resources_after_fork(struct context *context);

/* Does nothing. It is the `reset` of a resource whose state is to outlast a reset. */
void resource_keep_state(struct context *context);

#endif
