/* A handle is a generation and the index of a slot. Slots are never freed, so a stale handle can
 * always be checked. A slot's state is one atomic word, so entering and leaving take no lock.
 * Whoever sets RELEASED in it, the close or the last call to leave, runs the release function. */
#include "handle.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "context.h"
#include "float_state.h"
#include "frame.h"
#include "modules.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A slot's word has the generation in its upper half, then these two flags, and then the number of
 * calls inside. */
#define IS_CLOSED ((uint64_t)1 << 31)
#define RELEASED ((uint64_t)1 << 30)
#define CALLS (RELEASED - 1)
#define GENERATION (~(uint64_t)UINT32_MAX)

enum {
    CHUNK_SLOTS = 256,
    MAX_CHUNKS = 1 << 14,
    CACHE_LINE = 64
};

struct slot {
    _Alignas(CACHE_LINE) _Atomic uint64_t word;
    void *resource;
    void (*release)(void *resource);
    struct context *context;
    char *label;
    LIST_ENTRY(slot) link; /* in its context, or among the free slots */
    uint32_t index;
    atomic_bool is_contained; /* read before the slot is entered, so by stale handles too */
    bool is_foreign;
    uint64_t serial; /* in the order of creation */
};

static LARGE _Atomic(struct slot *) chunks[MAX_CHUNKS];
static uint32_t chunk_count;
static _Atomic uint64_t slot_serials;
static LIST_HEAD(, slot) free_slots;

static inline struct slot *slot_of(berth_handle handle) {
    uint32_t index = (uint32_t)handle;
    if (RARELY(index >= MAX_CHUNKS * CHUNK_SLOTS))
        return NULL;
    struct slot *chunk = atomic_load_explicit(&chunks[index / CHUNK_SLOTS], memory_order_acquire);
    return RARELY(!chunk) ? NULL : &chunk[index % CHUNK_SLOTS];
}

static void add_chunk_locked(void) {
    struct slot *chunk = aligned_alloc(CACHE_LINE, CHUNK_SLOTS * sizeof *chunk);
    if (!chunk)
        return;
    for (uint32_t i = CHUNK_SLOTS; i--;) {
        chunk[i] =
            (struct slot){.word = IS_CLOSED | RELEASED, .index = chunk_count * CHUNK_SLOTS + i};
        LIST_INSERT_HEAD(&free_slots, &chunk[i], link);
    }
    chunks[chunk_count++] = chunk;
}

berth_status handle_create(struct context *context, void *resource, void (*release)(void *),
                           char *label, berth_handle *out) {
    lock();
    bool full = LIST_EMPTY(&free_slots) && chunk_count == MAX_CHUNKS;
    if (LIST_EMPTY(&free_slots) && !full)
        add_chunk_locked();
    struct slot *slot = label ? LIST_FIRST(&free_slots) : NULL;
    if (slot) {
        LIST_REMOVE(slot, link);
        if (context)
            LIST_INSERT_HEAD(&context->handles, slot, link);
        slot->resource = resource;
        slot->release = release;
        slot->context = context;
        slot->label = label;
        atomic_store_explicit(&slot->is_contained, context && context->containment,
                              memory_order_relaxed);
        slot->is_foreign = false;
        slot->serial = ++slot_serials;
        uint64_t generation = (slot->word & GENERATION) + ((uint64_t)1 << 32);
        slot->word = generation;
        *out = generation | slot->index;
    }
    unlock();
    if (slot)
        return BERTH_OK;
    free(label);
    return full ? fail(BERTH_LIMIT, "over the limit of %d open handles", MAX_CHUNKS * CHUNK_SLOTS)
                : fail_memory();
}

/* The slot holds its context until the release function has returned. A slot that has used up its
 * generations is never used again, since an old handle would match it. */
static OUT_OF_LINE void release(struct slot *slot) {
    /* A stopped context runs no code, but a function of the host's is still owed its one call. */
    bool is_guarded = slot->context && (!slot->context->life.stop ||
                                        context_contains(slot->context, (uintptr_t)slot->release));
    if (slot->release && is_guarded)
        guarded(slot->context, slot->release, slot->resource);
    else if (slot->release)
        slot->release(slot->resource);
    lock();
    char *label = slot->label;
    if (slot->context)
        LIST_REMOVE(slot, link);
    if ((slot->word & GENERATION) != GENERATION)
        LIST_INSERT_HEAD(&free_slots, slot, link);
    unlock();
    free(label);
}

static OUT_OF_LINE void *admit(const struct slot *slot) {
    slot->context->containment->admit(slot->context);
    return slot->resource;
}

/* The first exchange guesses that no other call is inside, which spares loading the word
 * beforehand. handle_leave_slot does the same. */
static inline bool enter(berth_handle handle, struct slot *slot) {
    uint64_t word = handle & GENERATION;
    while (RARELY(!atomic_compare_exchange_strong(&slot->word, &word, word + 1)))
        if ((word & ~CALLS) != (handle & GENERATION) || (word & CALLS) == CALLS)
            return false;
    return true;
}

void *berth_handle_enter(berth_handle handle) {
    struct slot *slot = slot_of(handle);
    if (!slot || !enter(handle, slot))
        return NULL;
    return slot->is_contained ? admit(slot) : slot->resource;
}

struct entered handle_enter_with(berth_handle handle, struct frame *frame) {
    struct slot *slot = slot_of(handle);
    /* Reading the floating-point controls stalls the processor, and so does the atomic change
     * below. Doing them together pays for one stall only. */
    if (USUALLY(slot) && slot->is_contained)
        float_state_save(&frame->before.floats);
    if (RARELY(!slot || !enter(handle, slot)))
        return (struct entered){NULL, NULL};
    frame->context = slot->context;
    frame->is_foreign = slot->is_foreign;
    frame->has_handle = true;
    return (struct entered){slot, slot->resource};
}

struct context *handle_context(berth_handle handle) {
    return slot_of(handle)->context;
}

void handle_set_foreign(berth_handle handle) {
    slot_of(handle)->is_foreign = true;
}

void handle_leave_slot(berth_handle handle, struct slot *slot) {
    uint64_t word = (handle & GENERATION) + 1;
    uint64_t next = word - 1;
    while (RARELY(!atomic_compare_exchange_strong(&slot->word, &word, next))) {
        if ((word ^ handle) & GENERATION || !(word & CALLS))
            return;
        next = (word & (IS_CLOSED | CALLS)) == (IS_CLOSED | 1) ? (word - 1) | RELEASED : word - 1;
    }
    if (RARELY(next & RELEASED))
        release(slot);
}

ALL_INLINE void berth_handle_leave(berth_handle handle) {
    struct slot *slot = slot_of(handle);
    if (slot)
        handle_leave_slot(handle, slot);
}

void berth_handle_close(berth_handle handle) {
    struct slot *slot = slot_of(handle);
    uint64_t word = handle & GENERATION;
    uint64_t next = word | IS_CLOSED | RELEASED;
    if (!slot)
        return;
    while (!atomic_compare_exchange_strong(&slot->word, &word, next)) {
        if ((word ^ handle) & GENERATION || (word & IS_CLOSED))
            return;
        next = word | IS_CLOSED | (word & CALLS ? 0 : RELEASED);
    }
    if (next & RELEASED)
        release(slot);
}

berth_status berth_handle_set_label(berth_handle handle, const char *label) {
    if (!label)
        return fail(BERTH_INVALID, "the label is NULL");
    if (!berth_handle_enter(handle))
        return fail(BERTH_CLOSED, "the handle is closed");
    char *copy = strdup(label);
    struct slot *slot = slot_of(handle);
    lock();
    char *unused = copy ? slot->label : NULL;
    slot->label = copy ? copy : slot->label;
    unlock();
    free(unused);
    berth_handle_leave(handle);
    return copy ? BERTH_OK : fail_memory();
}

struct handle_call {
    int (*function)(void *resource, void *user);
    void *resource;
    void *user;
    int result;
};

static void make_call(void *argument) {
    struct handle_call *call = argument;
    call->result = call->function(call->resource, call->user);
}

static void leave_handle(void *handle) {
    berth_handle_leave((berth_handle)handle);
}

/* The cleanup handler also runs if the thread exits or is cancelled. */
static berth_status call_and_leave(berth_handle handle, struct frame *frame,
                                   struct handle_call *call) {
    volatile berth_status status = BERTH_OK;
    pthread_cleanup_push(leave_handle, (void *)handle);
    if (!frame_call(frame, make_call, call))
        status = ending_fail(frame->context, frame->ending, "the code");
    pthread_cleanup_pop(1);
    return status;
}

berth_status berth_handle_call(berth_handle handle, int (*function)(void *resource, void *user),
                               void *user, int *result) {
    if (!function)
        return fail(BERTH_INVALID, "berth_handle_call needs a function");
    struct frame frame;
    frame_init(&frame, NULL);
    frame.restores_mask = true;
    struct handle_call call = {function, handle_enter_with(handle, &frame).resource, user, 0};
    if (!call.resource)
        return fail(BERTH_CLOSED, "the handle is closed");
    berth_status status = call_and_leave(handle, &frame, &call);
    if (result)
        *result = status ? frame.ending.code : call.result;
    return status;
}

void context_close_handles(struct context *context) {
    for (;;) {
        const struct slot *slot = NULL;
        lock();
        LIST_FOREACH (slot, &context->handles, link)
            if (!(slot->word & IS_CLOSED))
                break;
        berth_handle handle = slot ? (slot->word & GENERATION) | slot->index : 0;
        unlock();
        if (!handle)
            return;
        berth_handle_close(handle);
    }
}

void handle_describe_locked(const struct context *context,
                            void (*visit)(const char *label, bool closed, unsigned calls,
                                          void *user),
                            void *user) {
    const struct slot *slot = NULL;
    LIST_FOREACH (slot, &context->handles, link) {
        uint64_t word = slot->word;
        visit(slot->label, word & IS_CLOSED, (unsigned)(word & CALLS), user);
    }
}

bool handles_are_in_use_locked(const struct context *context) {
    const struct slot *slot = NULL;
    LIST_FOREACH (slot, &context->handles, link)
        if (slot->word & (CALLS | RELEASED))
            return true;
    return false;
}

uint64_t handles_mark(void) {
    return slot_serials;
}

/* The list has the latest handle first, so the search ends at the first that is older than the
 * mark. */
berth_status handles_check_restore(const struct context *context, uint64_t mark,
                                   bool (*is_undone)(const void *user, const void *resource),
                                   const void *user) {
    const struct slot *slot = NULL;
    lock();
    LIST_FOREACH (slot, &context->handles, link)
        if (slot->serial <= mark || slot->release || is_undone(user, slot->resource))
            break;
    berth_status status = BERTH_OK;
    if (slot && slot->serial > mark)
        status = fail(BERTH_HELD, "handle \"%s\" is for something that came after the checkpoint",
                      slot->label);
    unlock();
    return status;
}
