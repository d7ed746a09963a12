/* A **hold** is the record of something that keeps a context loaded, such as a thread or another
 * context. Handles and calls keep it loaded too, but are counted apart. */
#ifndef BERTH_CONTEXT_HOLDS_H
#define BERTH_CONTEXT_HOLDS_H

#include "berth.h"
#include "context.h"
#include "image/module.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

enum hold_kind {
    /* Held by a thread. */
    HOLD_THREAD,       /* a thread that the context's code has started */
    HOLD_NOTIFICATION, /* one that libc has started for it */
    HOLD_CLONE,
    HOLD_THREAD_TASK,
    HOLD_RUNNING_TASK,
    HOLD_SIGNAL_HANDLER,
    /* Held by another context. */
    HOLD_IMPORTER,
    HOLD_CHILD,
    HOLD_SERVICE_USER,
    HOLD_LOADER_USER,

    HOLD_OTHER
};

/* A hold must be at the start of a block from malloc, since it is freed by its own address. */
struct hold {
    enum hold_kind kind;
    const char *what;            /* in a report, between the thread's name and the code's */
    const void *code;            /* a function to name, or NULL */
    const void *key;             /* by which its maker finds it again */
    const struct module *module; /* whose thread-local object it is; may be NULL */
    _Atomic pid_t thread;
    atomic_bool
        is_idle; /* a thread that has left the context's code, for good or until a restore */
    bool is_on_own_thread; /* a task of a thread that the context has started */
    struct context *held;
    struct context *holder; /* NULL unless the holder is a context */
    /* May be NULL. Asked under the lock; on true the hold is removed and freed. */
    bool (*has_ended)(struct hold *hold);
    LIST_ENTRY(hold) link;
};

static inline bool hold_is_by_thread(const struct hold *hold) {
    return hold->kind < HOLD_IMPORTER;
}

static inline bool hold_is_own_thread(const struct hold *hold) {
    return hold->kind == HOLD_THREAD || hold->kind == HOLD_NOTIFICATION;
}

/* Whether an unload on the calling thread can deal with the hold: by doing the task on the spot, by
 * ending the thread, or in a contained context by dropping another thread's task. */
static inline bool hold_is_no_obstacle(const struct hold *hold) {
    const struct context *held = hold->held;
    if (hold->kind != HOLD_THREAD_TASK)
        return hold_is_own_thread(hold) && held->life.ends_threads;
    return hold->key == (void *)pthread_self() || held->containment ||
           (hold->is_on_own_thread && held->life.ends_threads);
}

/* Adds the hold. Now and then it also removes the holds that have ended. */
void hold_add_locked(struct context *context, struct hold *hold);
/* Adds a hold that lasts until context_drop_hold with its key; for ever if that is NULL. If memory
 * runs out it gives false, and the context is held for ever. */
bool context_add_hold(struct context *context, const char *what, const void *key);
void context_drop_hold(struct context *context, const void *key);
/* Removes and frees the holds that have ended. */
void context_reap_holds_locked(struct context *context);
/* Whether anything keeps the calling thread from unloading or resetting the context. */
bool context_is_held_locked(struct context *context);
/* Makes `context` hold `provider` until it is gone. */
berth_status context_depend_locked(struct context *context, struct context *provider,
                                   enum hold_kind kind);
/* Whether another context's code has opened it. */
bool context_is_child_locked(const struct context *context);
/* Records what an attempt to unload has run into. It takes over the description. */
void context_set_obstacle(struct context *context, pid_t thread, char *description);
/* The other threads do not exist in a forked child. Calls that they were making go on holding. */
void holds_forget_other_threads(struct context *context, pid_t forking_thread);
/* A number that marks the contexts that one walk along holds has reached. */
uint64_t holds_begin_walk_locked(void);
/* True the first time that the walk reaches the context. */
static inline bool holds_visit_locked(struct context *context, uint64_t walk) {
    bool is_first = context->holds.walk != walk;
    context->holds.walk = walk;
    return is_first;
}

#endif
