/* Keeps each context's list of holds, and refuses holds between contexts that would form a cycle. A
 * hold with `has_ended` does not remove itself: it stays until somebody looks and finds it
 * ended. */
#include "holds.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "context.h"

#include <stdlib.h>
#include <unistd.h>

void hold_add_locked(struct context *context, struct hold *hold) {
    if (!context->holds.until_reaping--)
        context_reap_holds_locked(context);
    hold->held = context;
    LIST_INSERT_HEAD(&context->holds.list, hold, link);
}

bool context_add_hold(struct context *context, const char *what, const void *key) {
    struct hold *hold = malloc(sizeof *hold);
    lock();
    if (hold) {
        *hold = (struct hold){.kind = HOLD_OTHER, .what = what, .key = key};
        hold_add_locked(context, hold);
    } else {
        context->life.calls++; /* holds it for ever, which is better than a crash */
    }
    unlock();
    return hold != NULL;
}

void context_drop_hold(struct context *context, const void *key) {
    struct hold *hold = NULL;
    lock();
    LIST_FOREACH (hold, &context->holds.list, link)
        if (hold->kind == HOLD_OTHER && hold->key == key) {
            LIST_REMOVE(hold, link);
            break;
        }
    unlock();
    free(hold);
}

static bool reap(struct hold *hold) {
    if (!hold->has_ended || !hold->has_ended(hold))
        return false;
    LIST_REMOVE(hold, link);
    free(hold);
    return true;
}

/* The more holds stay, the longer hold_add_locked waits before it calls this again. So adding many
 * takes linear time. */
void context_reap_holds_locked(struct context *context) {
    size_t left = 0;
    for (struct hold *hold = LIST_FIRST(&context->holds.list), *next; hold; hold = next) {
        next = LIST_NEXT(hold, link);
        left += !reap(hold);
    }
    context->holds.until_reaping = left;
}

bool context_is_held_locked(struct context *context) {
    if (context->life.calls || context->life.finalized || !LIST_EMPTY(&context->handles))
        return true;
    for (struct hold *hold = LIST_FIRST(&context->holds.list), *next; hold; hold = next) {
        next = LIST_NEXT(hold, link);
        if (!hold_is_no_obstacle(hold) && !reap(hold))
            return true;
    }
    return false;
}

uint64_t holds_begin_walk_locked(void) {
    static uint64_t walks;
    return ++walks;
}

/* BERTH_CYCLE if the provider depends on the context, however indirectly. It searches the context's
 * dependents and not the provider's dependencies, since a context that is still loading seldom has
 * any. */
static berth_status find_cycle(struct context *context, const struct context *provider) {
    uint64_t walk = holds_begin_walk_locked();
    struct list waiting = {0};
    berth_status status = BERTH_OK;
    for (; context && !status; context = list_pop(&waiting)) {
        const struct hold *hold = NULL;
        status = context == provider ? BERTH_CYCLE : BERTH_OK;
        LIST_FOREACH (hold, &context->holds.list, link)
            if (!status && hold->holder && holds_visit_locked(hold->holder, walk) &&
                !list_push(&waiting, hold->holder))
                status = BERTH_LIMIT;
    }
    list_free(&waiting);
    return status;
}

berth_status context_depend_locked(struct context *context, struct context *provider,
                                   enum hold_kind kind) {
    for (size_t i = 0; i < context->holds.dependencies.count; i++) {
        const struct hold *hold = context->holds.dependencies.items[i];
        if (hold->held == provider && hold->kind == kind)
            return BERTH_OK;
    }
    berth_status status = find_cycle(context, provider);
    if (status == BERTH_CYCLE)
        return fail(status, "that would be a cycle: the provider already depends on this context, "
                            "so neither could ever unload");
    struct hold *hold = status ? NULL : malloc(sizeof *hold);
    if (!hold || !list_push_owned(&context->holds.dependencies, hold))
        return fail_memory();
    *hold = (struct hold){.kind = kind, .holder = context};
    hold_add_locked(provider, hold);
    return BERTH_OK;
}

void context_set_obstacle(struct context *context, pid_t thread, char *description) {
    lock();
    char *old = context->holds.obstacle;
    context->holds.obstacle = description;
    context->holds.obstacle_thread = thread;
    unlock();
    free(old);
}

bool context_is_child_locked(const struct context *context) {
    for (size_t i = 0; i < context->holds.dependencies.count; i++)
        if (((const struct hold *)context->holds.dependencies.items[i])->kind == HOLD_CHILD)
            return true;
    return false;
}

void holds_forget_other_threads(struct context *context, pid_t forking_thread) {
    for (struct hold *hold = LIST_FIRST(&context->holds.list), *next; hold; hold = next) {
        next = LIST_NEXT(hold, link);
        if (!hold_is_by_thread(hold))
            continue;
        if (hold->thread == forking_thread)
            hold->thread = getpid();
        else
            LIST_REMOVE(hold, link);
    }
}
