/* The order of the steps in a checkpoint and a restore, and the list of a context's checkpoints.
 * The context is frozen first (freezing.h). Its resources, modules, threads and memory then each
 * save or restore themselves. */
#include "checkpoint.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "contain/heap/addresses.h"
#include "contain/libc/streams.h"
#include "contain/stop/call_stacks.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/handle.h"
#include "context/hold_report.h"
#include "context/holds.h"
#include "context/members.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/saved_modules.h"
#include "context/thread_tasks.h"
#include "context/threads.h"
#include "freezing.h"
#include "glibc/shelter.h"
#include "hooks/fork.h"
#include "image/module.h"
#include "saved_memory.h"
#include "saved_threads.h"
#include "snapshots.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* It is freed once the host has closed it and the context has dropped it, in either order. */
struct berth_checkpoint {
    struct context *context;
    bool is_closed;
    bool is_dropped;
    struct saved_resources resources;
    struct saved_modules *modules;
    struct saved_threads threads;
    struct saved_memory memory;
    uint64_t handles;
    uint64_t thread_tasks;
    unsigned generation;
};

struct checkpoints {
    struct list all;
    berth_checkpoint *callers; /* the one that berth keeps for the caller */
    atomic_bool has_closed_ones;
    _Atomic(const char *) lost; /* why every restore is refused; or NULL */
    struct memory_keeper memory;
};

static struct checkpoints *state_of(const struct context *context) {
    return resource_state(context, &checkpoint_resource);
}

bool context_has_checkpoint(const struct context *context) {
    return state_of(context)->all.count > 0;
}

static void catch_up(struct context *context, struct member *member) {
    uint64_t epoch = context_await_thaw(context);
    forks_hold_off();
    if (!snapshots_catch_up(context, member))
        state_of(context)->lost = "there was no memory to save a thread's data";
    forks_allow();
    member->history.epoch = epoch == EPOCH_FROZEN ? 0 : epoch;
}

void checkpoint_admit(struct context *context) {
    struct member *member = context->life.epoch ? member_of(context) : NULL;
    if (!member || member->history.epoch == context->life.epoch)
        return;
    int error = errno;
    int cancellation = cancellation_off();
    catch_up(context, member);
    cancellation_restore(cancellation);
    errno = error;
}

/* `side` is the checkpoint's `is_closed` or its `is_dropped`. Whichever is set last frees it. */
static void release(berth_checkpoint *checkpoint, bool *side) {
    lock();
    *side = true;
    bool is_last = checkpoint->is_closed && checkpoint->is_dropped;
    if (!checkpoint->is_dropped)
        state_of(checkpoint->context)->has_closed_ones = true;
    unlock();
    if (!is_last)
        return;
    context_release(checkpoint->context);
    free(checkpoint);
}

static void drop(struct context *context, berth_checkpoint *checkpoint) {
    struct checkpoints *own = state_of(context);
    list_remove(&own->all, checkpoint);
    threads_discard(&checkpoint->threads);
    memory_discard(context, &own->memory, &checkpoint->memory);
    resources_discard(context, &checkpoint->resources);
    saved_modules_free(context, checkpoint->modules);
    release(checkpoint, &checkpoint->is_dropped);
}

static void drop_closed(struct context *context) {
    struct checkpoints *own = state_of(context);
    if (!own->has_closed_ones)
        return;
    own->has_closed_ones = false;
    for (size_t i = own->all.count; i--;) {
        berth_checkpoint *each = own->all.items[i];
        lock();
        bool is_closed = each->is_closed;
        unlock();
        if (is_closed)
            drop(context, each);
    }
}

/* If a call is in progress, the checkpoint's memory is freed only by the next checkpoint, restore
 * or unload. */
void checkpoint_close(berth_checkpoint *checkpoint) {
    struct context *context = checkpoint->context;
    int cancellation = cancellation_off();
    lock();
    context->references++;
    unlock();
    release(checkpoint, &checkpoint->is_closed);
    if (context_try_to_freeze(context)) {
        drop_closed(context);
        context_thaw(context);
    }
    context_release(context);
    cancellation_restore(cancellation);
}

/* Whether anything holds the context but its own threads and threads' tasks. Those are the only
 * holders that a checkpoint can save and restore. */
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

/* The memory comes last, since saving it cannot be taken back. */
static berth_status record(struct context *context, berth_checkpoint **out) {
    struct checkpoints *own = state_of(context);
    berth_checkpoint *checkpoint = calloc(1, sizeof *checkpoint);
    if (!list_push_owned(&own->all, checkpoint))
        return fail_memory();
    *checkpoint = (berth_checkpoint){context, .modules = modules_save(context),
                                     .handles = handles_mark(), .thread_tasks = thread_tasks_mark(),
                                     .generation = context->life.generation};
    lock();
    context->references++;
    unlock();
    berth_status status =
        checkpoint->modules ? resources_save(context, &checkpoint->resources) : fail_memory();
    status = status ? status : threads_save(context, &checkpoint->threads);
    status = status ? status : memory_save(context, &own->memory, &checkpoint->memory);
    if (status) {
        checkpoint->is_closed = true;
        drop(context, checkpoint);
        return status;
    }
    if (!out && own->callers)
        release(own->callers, &own->callers->is_closed);
    *(out ? out : &own->callers) = checkpoint;
    return BERTH_OK;
}

/* Whether a running thread began in this module. A restore leaves such a module's fork handlers
 * out: the one for the child would take the threads for gone, but the restore brings them back. */
static bool has_threads(const struct module *module) {
    const struct hold *hold = NULL;
    lock();
    LIST_FOREACH (hold, &module->context->holds.list, link)
        if (hold->kind == HOLD_THREAD && !hold->is_idle &&
            module_contains(module, (uintptr_t)hold->code))
            break;
    unlock();
    return hold != NULL;
}

/* Runs the context's handlers for the start of a fork, and then those for the stage `second`. */
static void run_fork_handlers(struct context *context, enum fork_stage second) {
    bool (*is_left_out)(const struct module *) = second == FORK_CHILD ? has_threads : NULL;
    if (!(context->resources_used & fork_resource.slot->bit))
        return;
    forks_allow();
    fork_handlers_run_own(context, FORK_PREPARE, is_left_out);
    fork_handlers_run_own(context, second, is_left_out);
    forks_hold_off();
}

static berth_status fail_to_pause(struct context *context) {
    context_fail_held(context);
    return fail(BERTH_HELD,
                "a thread stays where it cannot be paused, as in a callback of the host's; %s",
                berth_error());
}

/* The fork handlers run first if there are threads. Libraries such as OpenBLAS end their pools
 * before a fork, and those threads then cost a restore nothing. */
static berth_status take_checkpoint(struct context *context, void *out) {
    if (context->modules.executable)
        return fail(BERTH_INVALID, "it has run an executable");
    lock();
    context->life.sealed = false; /* its threads must not notice a checkpoint that is refused */
    unlock();
    if (context_has_threads(context))
        run_fork_handlers(context, FORK_PARENT);
    own_streams_flush(context);
    bool are_paused = threads_pause(context);
    berth_status status = context_check_running(context);
    if (!status && !are_paused)
        status = fail_to_pause(context);
    if (!status && is_held_otherwise(context))
        status = context_fail_held(context);
    status = status ? status : record(context, out);
    threads_go_on(context);
    return status;
}

/* Whether a restore would take away what a handle points at: memory in a context's granules, or a
 * module that was loaded after the checkpoint. */
static bool is_undone(const void *argument, const void *resource) {
    const berth_checkpoint *checkpoint = argument;
    const struct context *context = checkpoint->context;
    uintptr_t address = (uintptr_t)resource;
    return address_owner(address) || (context_module_at(context, address) &&
                                      !saved_modules_contain(checkpoint->modules, address));
}

static berth_status check_restore(struct context *context, const berth_checkpoint *checkpoint) {
    if (!checkpoint)
        return fail(BERTH_INVALID, "it has no checkpoint");
    if (checkpoint->context != context)
        return fail(BERTH_INVALID, "the checkpoint is another context's");
    if (checkpoint->is_dropped)
        return fail(BERTH_INVALID, "a reset has dropped the checkpoint");
    if (state_of(context)->lost)
        return fail(BERTH_INVALID, "%s", state_of(context)->lost);
    if (is_held_otherwise(context))
        return context_fail_held(context);
    berth_status status = threads_check_restore(&checkpoint->threads);
    status =
        status ? status : memory_check_restore(context, &checkpoint->memory, checkpoint->modules);
    return status ? status
                  : handles_check_restore(context, checkpoint->handles, is_undone, checkpoint);
}

static berth_status restore_stopped(struct context *context, berth_checkpoint *checkpoint) {
    thread_tasks_drop(context, checkpoint->thread_tasks);
    threads_restore(context, &checkpoint->threads);
    berth_status status = resources_restore(context, &checkpoint->resources);
    status = status ? status : modules_restore(context, checkpoint->modules);
    status =
        status ? status : memory_restore(context, &state_of(context)->memory, &checkpoint->memory);
    call_stacks_clear(context);
    context->life.generation = checkpoint->generation + 1;
    context->members.has_lost_one = false;
    return status;
}

/* Generators of random numbers must not repeat themselves after a restore. They notice a fork by
 * the process id, by a wiped page or by a fork handler, so a restore gives them all three. */
static berth_status restore_checkpoint(struct context *context, void *wanted) {
    berth_checkpoint *checkpoint = wanted ? wanted : state_of(context)->callers;
    berth_status status = check_restore(context, checkpoint);
    if (status)
        return status;
    own_streams_flush(context);
    if (!resources_end_threads(context) || !resources_let_go(context))
        return context_fail_held(context);
    if ((status = restore_stopped(context, checkpoint)))
        return status;
    context->life.stop = NOT_STOPPED;
    resources_resume(context, &checkpoint->resources);
    threads_resume(&checkpoint->threads);
    run_fork_handlers(context, FORK_CHILD);
    return context_check_running(context);
}

static berth_status while_frozen(struct context *context,
                                 berth_status (*work)(struct context *, void *), void *argument,
                                 const char *what) {
    int cancellation = cancellation_off();
    berth_status status = context_freeze(context);
    if (!status) {
        status = work(context, argument);
        drop_closed(context);
        checkpoint_admit(context);
        context_thaw(context);
    }
    cancellation_restore(cancellation);
    return status ? fail(status, "cannot %s the context: %s", what, berth_error()) : BERTH_OK;
}

berth_status context_save(struct context *context, berth_checkpoint **out) {
    return while_frozen(context, take_checkpoint, out, "take a checkpoint of");
}

berth_status context_restore(struct context *context, berth_checkpoint *checkpoint) {
    return while_frozen(context, restore_checkpoint, checkpoint, "restore");
}

static void drop_all(struct context *context) {
    struct checkpoints *own = state_of(context);
    if (own->callers)
        release(own->callers, &own->callers->is_closed);
    own->callers = NULL;
    while (own->all.count)
        drop(context, own->all.items[own->all.count - 1]);
    list_free(&own->all);
    memory_keeper_free(&own->memory);
    FOR_EACH_MEMBER (member, context)
        snapshots_forget(member);
    context->life.epoch = 0;
}

/* After a fork in the middle of a checkpoint or a restore, the thread that had the context frozen
 * does not exist in the child. The context is left stopped there, and cannot be restored. */
static void thaw_in_child(struct context *context) {
    if (context->life.epoch != EPOCH_FROZEN ||
        pthread_equal(context->life.finisher, pthread_self()) || thread_home() == context->id)
        return;
    context->life.epoch = 0;
    context->life.stop = STOPPED_BY_HOST;
    state_of(context)->lost = "the process was forked in the middle of a checkpoint or restore";
}

const struct resource checkpoint_resource = {RESOURCE_STATE(struct checkpoints),
                                             .is_contained = true, .undo = drop_all,
                                             .after_fork = thaw_in_child};
