/* Takes the steps that docs/unloading.md describes. An attempt claims the context if nothing holds
 * it, winds it down, unmaps it and frees it. It gives up if a holder turns up, and the next attempt
 * starts again. Once a context has gone, those that it held are tried too. */
#include "unload.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/text.h"
#include "construction.h"
#include "context.h"
#include "elf/file.h"
#include "events.h"
#include "exit_handlers.h"
#include "float_state.h"
#include "frame.h"
#include "glibc/shelter.h"
#include "handle.h"
#include "hold_report.h"
#include "holds.h"
#include "image/module.h"
#include "modules.h"
#include "resource.h"
#include "runtime.h"
#include "stacks.h"
#include "thread_tasks.h"
#include "threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* A wait polls, so that a holder that lets go has nothing to do but count down. */
enum {
    FIRST_PAUSE_NS = 50000,
    LONGEST_PAUSE_NS = 5000000
};

/* Whether the calling thread is to announce the unload now, which then counts as a call. During
 * another thread's reset or restore it is left to that thread, which has the resources to itself.
 * Waiting is no way out: that thread may be in a slow constructor, or not exist in a forked
 * child. */
static bool begin_announcement_locked(struct context *context) {
    if (!context->life.must_announce ||
        (context->life.resetting && !context_has_insider_locked(context)))
        return false;
    context->life.must_announce = false;
    context->life.calls++;
    return true;
}

static void announce(struct context *context) {
    int cancellation = cancellation_off();
    runtime_tell(context->runtime, context, BERTH_EVENT_UNLOADING, "", 0);
    resources_withdraw(context);
    cancellation_restore(cancellation);
    context_leave(context);
}

void context_request_unload(struct context *context) {
    lock();
    if (context->life.state == BERTH_STATE_OPEN) {
        context_set_unloading_locked(context);
        context->life.must_announce = true;
    }
    bool is_due = begin_announcement_locked(context);
    unlock();
    if (is_due)
        announce(context);
}

void context_announce_if_due(struct context *context) {
    lock();
    bool is_due = begin_announcement_locked(context);
    unlock();
    if (!is_due)
        return;
    announce(context);
    context_try_finish(context);
}

static bool has_calling_thread(struct context *context) {
    for (const struct frame *frame = innermost_frame(); frame; frame = frame->outer)
        if (frame->context == context)
            return true;
    return thread_home() == context->id;
}

bool context_claim_locked(struct context *context) {
    if (context->life.busy || context->life.must_announce || has_calling_thread(context) ||
        context_is_held_locked(context))
        return false;
    context->life.busy = true;
    context->life.finisher = pthread_self();
    return true;
}

static bool seal_if_free(struct context *context) {
    lock();
    bool is_free = !context_is_held_locked(context);
    context->life.sealed |= is_free;
    unlock();
    return is_free;
}

/* Only the context's code counts. A scan would find stale pointers to its data in many a waiting
 * thread's frames. */
static bool has_code_at(const void *context, uintptr_t address) {
    modules_begin_reading(context);
    const struct module *module = context_module_at(context, address);
    bool is_code = module && elf_is_code(module_elf(module), address - module->base);
    modules_end_reading(context);
    return is_code;
}

static bool is_on_a_stack(struct context *context) {
    struct stack_search search = {has_code_at, context, 0, 0};
    /* The search would find the context's own threads, which are about to be ended anyway. */
    if (context->life.ends_threads && context_has_threads(context))
        return false;
    if (!(context->runtime->flags & BERTH_RUNTIME_CHECK_STACKS) || !stacks_search_all(&search))
        return false;
    struct text text = {0};
    if (!search.thread)
        text_add(&text, "the threads' stacks cannot be checked without /proc");
    else if (!search.address)
        text_add(&text, "thread %d, whose stack cannot be checked", search.thread);
    else
        text_add(&text, "thread %d, which has a frame at ", search.thread);
    if (search.address)
        context_add_place(&text, context, search.address);
    context_set_obstacle(context, search.thread, text_finish(&text));
    return true;
}

bool context_is_obstructed(struct context *context) {
    if (context->holds.obstacle)
        context_set_obstacle(context, 0, NULL);
    return !resources_let_go(context) || is_on_a_stack(context);
}

/* Each step takes what it does off a list, so a later attempt goes on where this one stops.
 *
 * Signals and timers are quieted first, so that none fires into destroyed state, and again
 * afterwards, for what the destructors leave. The first time is left out if the context's threads
 * are to be ended, since they run until then and need their handlers. */
bool context_wind_down(struct context *context) {
    if (!seal_if_free(context))
        return false;
    if (!context->life.ends_threads)
        resources_quiet(context);
    if (!seal_if_free(context))
        return false;
    do {
        thread_tasks_run(context);
        resources_destroy(context);
        exit_handlers_run_of(context, NULL);
        context_run_destructors(context);
        exit_handlers_run_all(context, 0);
    } while (thread_tasks_run(context) || context->exit_handlers);
    if (context->containment)
        context->containment->flush(context);
    if ((context->life.ends_threads && !resources_end_threads(context)) || !seal_if_free(context))
        return false;
    resources_quiet(context);
    resources_undo(context);
    return seal_if_free(context);
}

/* Holds that have ended, each with a reference to its provider, which may now be free to go. A
 * chain of contexts is finished from this list and not by recursion, since it may be long. */
LIST_HEAD(ended_holds, hold);

static void end_dependencies(struct context *context, bool imports_too, struct ended_holds *ended) {
    struct list *dependencies = &context->holds.dependencies;
    if (!dependencies->count)
        return;
    lock();
    for (size_t i = dependencies->count; i--;) {
        struct hold *hold = dependencies->items[i];
        if (!imports_too && (hold->kind == HOLD_IMPORTER || hold->kind == HOLD_CHILD))
            continue;
        list_remove(dependencies, hold);
        LIST_REMOVE(hold, link);
        LIST_INSERT_HEAD(ended, hold, link);
        hold->held->references++;
    }
    unlock();
}

static void dissolve(struct context *context, uint64_t start, struct ended_holds *ended) {
    berth_runtime *runtime = context->runtime;
    context_drop_batches(context, NULL);
    resources_free(context);
    list_free(&context->modules.host_loads);
    list_free(&context->modules.global_scope);
    lock();
    context_set_gone_locked(context);
    unlock();
    trace(runtime, context, start, "unload: gone");
    runtime_tell(runtime, context, BERTH_EVENT_UNLOADED, "", 0);
    end_dependencies(context, true, ended);
    list_free(&context->holds.dependencies);
    context_release(context);
    runtime_release(runtime);
}

/* One attempt to unload just this context. True if it is gone. The caller has a reference to the
 * struct, which so outlasts the attempt. */
static bool finish_alone(struct context *context, struct ended_holds *ended) {
    lock();
    berth_state state = context->life.state;
    bool claimed = state == BERTH_STATE_UNLOADING && context_claim_locked(context);
    unlock();
    if (!claimed)
        return state == BERTH_STATE_GONE;
    uint64_t start = trace_start(context->runtime);
    if (!context_is_obstructed(context) && context_wind_down(context) &&
        context_unlink(context, NULL)) {
        dissolve(context, start, ended);
        return true;
    }
    lock();
    context->life.busy = false;
    unlock();
    return false;
}

static void finish_providers(struct ended_holds *ended) {
    for (struct hold *hold; (hold = LIST_FIRST(ended));) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what was freed is off the list */
        struct context *provider = hold->held;
        LIST_REMOVE(hold, link);
        free(hold);
        finish_alone(provider, ended);
        context_release(provider);
    }
}

void context_release_providers(struct context *context) {
    struct ended_holds ended = {0};
    end_dependencies(context, false, &ended);
    finish_providers(&ended);
}

static bool finish_with_providers(struct context *context) {
    struct ended_holds ended = {0};
    struct float_state hosts = float_state_current();
    int cancellation = cancellation_off();
    bool is_gone = finish_alone(context, &ended);
    finish_providers(&ended);
    cancellation_restore(cancellation);
    float_state_restore(hosts);
    return is_gone;
}

static bool has_children_locked(const struct context *context) {
    const struct hold *hold = NULL;
    LIST_FOREACH (hold, &context->holds.list, link)
        if (hold->kind == HOLD_CHILD)
            return true;
    return false;
}

static bool is_held_by_children_only_locked(struct context *context) {
    const struct hold *hold = NULL;
    context_reap_holds_locked(context);
    LIST_FOREACH (hold, &context->holds.list, link)
        if (hold->holder ? !context_is_child_locked(hold->holder) : !hold_is_no_obstacle(hold))
            return false;
    return !context->life.calls && !context->life.finalized && LIST_EMPTY(&context->handles);
}

/* Unloads the contexts that this one's code has opened, once only such contexts hold it: none of
 * its code is left to unload them. */
static void finish_orphans(struct context *context) {
    struct list orphans = {0};
    const struct hold *hold = NULL;
    lock();
    bool deserted = context->life.state == BERTH_STATE_UNLOADING && has_children_locked(context) &&
                    is_held_by_children_only_locked(context);
    LIST_FOREACH (hold, &context->holds.list, link)
        if (deserted && hold->kind == HOLD_CHILD)
            contexts_push_locked(&orphans, hold->holder);
    unlock();
    for (size_t i = 0; i < orphans.count; i++) {
        context_request_unload(orphans.items[i]);
        context_close_handles(orphans.items[i]);
        context_try_finish(orphans.items[i]);
    }
    contexts_release(&orphans);
}

/* It takes the last context first, since glibc's lists of modules are searched from the front, and
 * emptied most cheaply from the back. */
void contexts_try_finish(const struct list *contexts) {
    for (size_t i = contexts->count; i--;)
        if (!finish_with_providers(contexts->items[i]))
            finish_orphans(contexts->items[i]);
}

/* The unloading contexts that hold this one, however indirectly, each once. Those that wait for
 * one of the others are left out, since the last dependent to go finishes its provider. */
static void list_dependents(struct context *context, struct list *dependents) {
    struct list waiting = {0};
    lock();
    uint64_t walk = holds_begin_walk_locked();
    for (struct context *each = context; each && each->life.state == BERTH_STATE_UNLOADING;
         each = list_pop(&waiting)) {
        const struct hold *hold = NULL;
        bool waits = false;
        LIST_FOREACH (hold, &each->holds.list, link) {
            waits |= hold->holder && !context_is_child_locked(hold->holder);
            if (hold->holder && hold->holder->life.state == BERTH_STATE_UNLOADING &&
                holds_visit_locked(hold->holder, walk))
                list_push(&waiting, hold->holder);
        }
        if (!waits && each != context)
            contexts_push_locked(dependents, each);
    }
    unlock();
    list_free(&waiting);
}

bool context_try_finish(struct context *context) {
    if (finish_with_providers(context))
        return true;
    struct list dependents = {0};
    list_dependents(context, &dependents);
    contexts_try_finish(&dependents);
    contexts_release(&dependents);
    finish_orphans(context);
    return context_state(context) == BERTH_STATE_GONE;
}

/* Whether the calling thread is itself in the context, so that it would wait for itself. A callback
 * that a module has made to the host has no frame of berth's, but shows on the stack. */
static bool is_asked_from_inside(struct context *context) {
    if (has_calling_thread(context))
        return true;
    if (!context_enter(context))
        return false;
    bool inside = stacks_search_own(&(struct stack_search){has_code_at, context, 0, 0});
    context_leave(context);
    return inside;
}

static bool stays_for_the_exit(const struct context *context) {
    lock();
    bool finalized = context->life.finalized;
    unlock();
    return finalized;
}

static bool wait_until_gone(struct context *context, int timeout_ms) {
    uint64_t deadline =
        timeout_ms < 0 ? UINT64_MAX : monotonic_ns() + (uint64_t)timeout_ms * 1000000;
    uint64_t pause = FIRST_PAUSE_NS;
    for (uint64_t now; (now = monotonic_ns()) < deadline && !stays_for_the_exit(context);) {
        uint64_t left = deadline - now;
        pause_ns(pause < left ? pause : left);
        pause = pause * 2 < LONGEST_PAUSE_NS ? pause * 2 : LONGEST_PAUSE_NS;
        if (context_try_finish(context))
            return true;
    }
    return false;
}

berth_status context_unload(struct context *context, int timeout_ms) {
    context_request_unload(context);
    if (context_try_finish(context) ||
        (timeout_ms && !is_asked_from_inside(context) && wait_until_gone(context, timeout_ms)))
        return BERTH_OK;
    return context_fail_held(context);
}
