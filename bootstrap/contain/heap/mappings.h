/* The ledger of a context's mappings. Its heap is among them: that is its own libc's, and grows by
 * brk and mmap as in a process.
 *
 * As for the kernel's limit on data, anonymous pages count against the memory limit while they can
 * be written. Addresses that are only reserved do not. */
#ifndef BERTH_CONTAIN_HEAP_MAPPINGS_H
#define BERTH_CONTAIN_HEAP_MAPPINGS_H

#include "base/list.h"
#include "context/resource.h"
#include "glibc/shelter.h"
#include "spans.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct context;

/* Granules in a row. */
struct claim {
    uintptr_t start;
    size_t count;
};

/* A piece of a file's or a shared mapping that the context has unmapped, but that a checkpoint
 * needs. It waits at `place` for a restore to move it back. */
struct parked_mapping {
    struct mapping mapping;
    uintptr_t place;
};

/* What a checkpoint keeps of the ledger, beside its spans. */
struct memory_use {
    size_t charged;
    uintptr_t program_break;
};

struct mappings {
    pthread_mutex_t lock;
    struct spans spans;
    struct memory_use use;
    size_t peak;
    size_t limit;       /* 0 for none */
    uint32_t serials;   /* counts the mappings that have been given a serial */
    struct list claims; /* of struct claim; the first has the heap */
    uintptr_t cursor;   /* where the next mapping is tried */
    struct list aside;  /* the claims for mappings_set_aside */
    uintptr_t aside_cursor;
    uintptr_t aside_end;
    struct list parked;      /* of struct parked_mapping */
    const char *no_way_back; /* why no restore can undo what has been done; or NULL */
};

extern const struct resource mapping_resource;

static inline struct mappings *mappings_of(const struct context *context) {
    return resource_state(context, &mapping_resource);
}

/* Claims the first granule of a context that is new or has been reset. Gives the start of its heap,
 * or 0. */
uintptr_t mappings_begin(struct context *context);

/* Locks the context's ledger, and holds forks off meanwhile. The functions that take a ledger need
 * this lock, as does mappings_find_room. */
struct mappings *mappings_lock(struct context *context);
void mappings_unlock(struct mappings *ledger);

/* Free addresses for a new mapping, with `gap` more on each side; or 0. */
uintptr_t mappings_find_room(struct context *context, size_t size, size_t gap);

/* The bytes of a range that count against the limit, or would with `more_access`. */
size_t mappings_charge(const struct mappings *ledger, uintptr_t start, uintptr_t end,
                       int more_access);
/* Whether the memory limit allows a change that adds and removes so many bytes. It also makes room
 * in the ledger to record the change, and is false if that fails. */
bool mappings_allow(struct mappings *ledger, size_t added, size_t removed);

/* These record a change that has been made. */
void mappings_add(struct mappings *ledger, struct mapping mapping);
void mappings_remove(struct mappings *ledger, uintptr_t start, uintptr_t end);

/* Unmaps the ledger's part of a range. A module's pages only lose their access. */
void mappings_unmap(struct mappings *ledger, uintptr_t start, uintptr_t end);
/* Moves a piece out of the way, if a checkpoint needs it and could not map it again. False if the
 * piece is still in its place. */
bool mappings_park(struct mappings *ledger, struct mapping piece);

/* Has the kernel give a piece the marks that it should have, in place of those that it has. */
void mapping_apply_marks(struct mapping piece, unsigned present_marks);

/* Records the pages of a module that can be written. */
bool mappings_add_module(struct context *context, uintptr_t start, uintptr_t end, int access);

/* A stack for one of the context's threads, between gaps; empty on failure. */
struct stack_bounds mappings_add_stack(struct context *context, size_t size);

/* Memory between gaps that is in no ledger and no checkpoint, and stays until the context goes: the
 * stacks and the thread-local data of the host's threads. 0 on failure. */
uintptr_t mappings_set_aside(struct context *context, size_t size, size_t gap);

#endif
