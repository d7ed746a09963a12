#include "checkpoint.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "contain/containment.h"
#include "contain/heap/regions.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/handle.h"
#include "context/hold_report.h"
#include "context/holds.h"
#include "context/resource.h"
#include "context/saved_modules.h"
#include "context/thread_tasks.h"
#include "context/threads.h"
#include "context/unload.h"
#include "glibc/shelter.h"
#include "hooks/fork.h"
#include "hooks/variables.h"
#include "saved_threads.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    PAUSE_NS = 50000,
    WAIT_FOR_CALLS_NS = 250000000,
    WAIT_FOR_THREADS_NS = 50000000
};

struct checkpoint {
    struct saved_resources resources;
    struct saved_modules *modules;
    bool is_parked; /* between its fork handlers */
};

struct checkpoints {
    struct checkpoint *latest;
    _Atomic(const char *) lost;
    struct list threads;
};

static struct checkpoints *state_of(const struct context *context) {
    return resource_state(context, &checkpoint_resource);
}

bool context_has_checkpoint(const struct context *context) {
    return state_of(context)->latest != NULL;
}

void checkpoint_lose(struct context *context, const char *why) {
    state_of(context)->lost = why;
}

static THREAD_LOCAL uint64_t latest_epoch;

/* The context's own threads begin after a checkpoint, and end at the restore. */
static OUT_OF_LINE void catch_up(struct context *context) {
    struct checkpoints *own = state_of(context);
    int error = errno;
    int cancellation = cancellation_off();
    lock();
    while (context->life.epoch == EPOCH_FROZEN && !context_has_insider_locked(context))
        lock_wait();
    uint64_t epoch = context->life.epoch;
    unlock();
    forks_hold_off();
    if (own->latest && thread_home() != context->id && !thread_catch_up(context, &own->threads))
        checkpoint_lose(context, "there was no memory to save a thread's data");
    forks_allow();
    latest_epoch = epoch == EPOCH_FROZEN ? 0 : epoch;
    cancellation_restore(cancellation);
    errno = error;
}

void checkpoint_admit(struct context *context) {
    uint64_t epoch = context->life.epoch;
    if (epoch && epoch != latest_epoch)
        catch_up(context);
}

static void thaw_locked(struct context *context) {
    static uint64_t epochs;
    context->life.epoch = context_has_checkpoint(context) ? ++epochs : 0;
    context->life.busy = context->life.resetting = false;
    context->life.sealed = false;
    lock_notify();
}

/* A call counts itself and then looks at the epoch, so either it waits or it is seen here. Forks
 * wait too, or the child would have half of each state. */
static bool try_to_freeze(struct context *context, bool *may_pass) {
    forks_hold_off();
    lock();
    bool is_free = !context->life.busy && context->life.state == BERTH_STATE_OPEN;
    *may_pass = context->life.state == BERTH_STATE_OPEN && !context_has_insider_locked(context);
    if (is_free) {
        context->life.epoch = EPOCH_FROZEN;
        bool is_entered = handles_are_in_use_locked(context);
        *may_pass &= !is_entered || context->life.stop;
        is_free = !is_entered && !context->life.calls && !containment_has_calls(context) &&
                  thread_home() != context->id;
        context->life.busy = context->life.resetting = true;
        context->life.sealed = true;
        context->life.finisher = pthread_self();
        if (!is_free)
            thaw_locked(context);
    }
    unlock();
    if (!is_free)
        forks_allow();
    return is_free;
}

/* It waits for what soon passes: a call that has been stopped, or the handlers of a fork. */
static berth_status freeze(struct context *context) {
    berth_status status = context_admit_code(context);
    if (status)
        return status;
    context_leave(context);
    bool may_pass = false;
    for (uint64_t start = 0; !try_to_freeze(context, &may_pass); pause_ns(PAUSE_NS)) {
        start = start ? start : monotonic_ns();
        if (!may_pass || monotonic_ns() - start > WAIT_FOR_CALLS_NS)
            return fail(BERTH_HELD, "a call is in progress");
    }
    return BERTH_OK;
}

/* Threads' tasks are saved and restored, and the callers see to the context's own threads. */
static bool is_held_otherwise(struct context *context) {
    const struct hold *hold = NULL;
    lock();
    context_reap_holds_locked(context);
    LIST_FOREACH (hold, &context->holds.list, link)
        if (hold->kind != HOLD_THREAD_TASK && !hold_is_own_thread(hold))
            break;
    unlock();
    return hold != NULL;
}

static void discard(struct checkpoint *checkpoint) {
    if (!checkpoint)
        return;
    resources_discard(&checkpoint->resources);
    saved_modules_free(checkpoint->modules);
    free(checkpoint);
}

/* `checkpoint` may be NULL. */
static void keep(struct context *context, struct checkpoint *checkpoint) {
    struct checkpoints *own = state_of(context);
    resources_keep(context, checkpoint ? &checkpoint->resources : NULL);
    modules_keep(context, checkpoint != NULL);
    thread_tasks_keep(context, checkpoint != NULL);
    handles_mark_saved(context);
    threads_note_checkpoint(&own->threads);
    discard(own->latest);
    own->latest = checkpoint;
    own->lost = NULL;
}

static berth_status record(struct context *context, bool is_parked) {
    if (context_has_threads(context) || is_held_otherwise(context))
        return context_fail_held(context);
    struct checkpoint *checkpoint = calloc(1, sizeof *checkpoint);
    if (!checkpoint)
        return fail_memory();
    checkpoint->is_parked = is_parked;
    berth_status status = (checkpoint->modules = modules_save(context))
                              ? resources_save(context, &checkpoint->resources)
                              : fail_memory();
    if (status)
        discard(checkpoint);
    else
        keep(context, checkpoint);
    checkpoint_admit(context);
    return status;
}

static void run_fork_handlers(struct context *context, bool prepares) {
    forks_allow();
    fork_handlers_run_own(context, prepares);
    forks_hold_off();
}

/* A thread that has been told to end may need a moment. */
static void park_threads(struct context *context) {
    run_fork_handlers(context, true);
    for (uint64_t start = monotonic_ns();
         context_has_threads(context) && monotonic_ns() - start < WAIT_FOR_THREADS_NS;)
        pause_ns(PAUSE_NS);
}

/* Between its fork handlers a library may hold locks that only this thread can release. So it is
 * recorded there only if the second handler starts its threads again. */
static berth_status take_checkpoint(struct context *context) {
    if (context->modules.executable)
        return fail(BERTH_INVALID, "it has run an executable");
    lock();
    context->life.sealed = false; /* its threads go on as ever, should this be refused */
    unlock();
    if (context_has_threads(context) && !context->life.stop) {
        park_threads(context);
        run_fork_handlers(context, false);
    }
    bool is_parked = context_has_threads(context);
    if (is_parked)
        park_threads(context);
    berth_status status = context_check_running(context);
    status = status ? status : record(context, is_parked);
    if (is_parked)
        run_fork_handlers(context, false);
    return status;
}

static bool is_undone(const struct context *context, const void *address) {
    return region_at(address) || is_in_unsaved_module(context, (uintptr_t)address);
}

static berth_status check_restore(struct context *context) {
    const struct checkpoints *own = state_of(context);
    if (!own->latest)
        return fail(BERTH_INVALID, "it has no checkpoint");
    if (own->lost)
        return fail(BERTH_INVALID, "%s", own->lost);
    return is_held_otherwise(context) ? context_fail_held(context)
                                      : handles_check_restore(context, is_undone);
}

/* It is stopped meanwhile, so that closing a stream, say, runs none of its code. */
static berth_status go_back(struct context *context) {
    struct checkpoints *own = state_of(context);
    berth_status status = check_restore(context);
    if (status)
        return status;
    if (!resources_end_threads(context) || !resources_let_go(context))
        return context_fail_held(context);
    if (own->lost)
        return check_restore(context);
    if (modules_have_changed(context, own->latest->modules))
        variables_detach(context);
    status = resources_restore(context, &own->latest->resources);
    status = status ? status : modules_restore(context, own->latest->modules);
    if (status)
        return status;
    threads_note_restore(&own->threads);
    context->life.stop = NOT_STOPPED;
    checkpoint_admit(context);
    if (own->latest->is_parked)
        run_fork_handlers(context, false);
    return context_check_running(context);
}

static berth_status while_frozen(struct context *context, berth_status (*work)(struct context *),
                                 const char *what) {
    int cancellation = cancellation_off();
    berth_status status =
        context->containment ? freeze(context) : fail(BERTH_INVALID, "it is not contained");
    if (!status) {
        status = work(context);
        lock();
        thaw_locked(context);
        unlock();
        forks_allow();
        context_announce_if_due(context);
    }
    cancellation_restore(cancellation);
    return status ? fail(status, "cannot %s the context: %s", what, berth_error()) : BERTH_OK;
}

berth_status context_checkpoint(struct context *context) {
    return while_frozen(context, take_checkpoint, "take a checkpoint of");
}

berth_status context_restore(struct context *context) {
    return while_frozen(context, go_back, "restore");
}

static void drop_checkpoint(struct context *context) {
    struct checkpoints *own = state_of(context);
    if (!own->latest)
        return;
    keep(context, NULL);
    thread_tasks_drop(context);
    threads_forget(&own->threads);
    context->life.epoch = 0;
}

/* The thread that had it frozen does not exist in the child. */
static void thaw_in_child(struct context *context) {
    if (context->life.epoch != EPOCH_FROZEN ||
        pthread_equal(context->life.finisher, pthread_self()))
        return;
    context->life.epoch = 0;
    context->life.stop = STOPPED_BY_HOST;
    checkpoint_lose(context, "the process was forked in the middle of a checkpoint or restore");
}

const struct resource checkpoint_resource = {RESOURCE_STATE(struct checkpoints),
                                             .is_contained = true, .undo = drop_checkpoint,
                                             .after_fork = thaw_in_child};
