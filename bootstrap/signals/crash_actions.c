#include "crash_actions.h"

#include "base/process.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "lock.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

struct crash_actions {
    struct brief_action {
        sighandler_t handler;
        int flags;
        uint64_t mask;
    } actions[SIGSYS + 2];
    struct context *next; /* among those that have any */
    bool is_listed;
};

static struct context *with_actions;

static struct crash_actions *actions_of(const struct context *context) {
    return resource_state(context, &crash_action_resource);
}

void crash_action_exchange(struct context *context, int number, const struct sigaction *action,
                           struct sigaction *old) {
    struct crash_actions *own = actions_of(context);
    struct brief_action *place = &own->actions[number <= SIGSYS ? number : SIGSYS + 1];
    struct brief_action next = {action ? action->sa_handler : NULL, action ? action->sa_flags : 0};
    sigset_t mask;
    if (action)
        memcpy(&next.mask, &action->sa_mask, sizeof next.mask);
    signal_lock(&mask);
    struct brief_action before = *place;
    /* A vforked child has its parent's memory. */
    if (action && getpid() == recorded_process())
        *place = next;
    if (action && !own->is_listed) {
        own->is_listed = true;
        own->next = with_actions;
        with_actions = context;
    }
    signal_unlock(&mask);
    if (old) {
        *old = (struct sigaction){.sa_handler = before.handler, .sa_flags = before.flags};
        memcpy(&old->sa_mask, &before.mask, sizeof before.mask);
    }
}

struct context *crash_actions_find(uintptr_t code) {
    sigset_t mask;
    signal_lock(&mask);
    struct context *context = with_actions;
    while (context && (context->life.stop || !context_contains(context, code)))
        context = actions_of(context)->next;
    signal_unlock(&mask);
    return context;
}

static void forget_actions(struct context *context) {
    sigset_t mask;
    if (!actions_of(context)->is_listed)
        return;
    signal_lock(&mask);
    struct context **link = &with_actions;
    while (*link != context)
        link = &actions_of(*link)->next;
    *link = actions_of(context)->next;
    actions_of(context)->is_listed = false;
    signal_unlock(&mask);
}

static berth_status save_actions(struct context *context, void **saved) {
    return save_bytes(saved, actions_of(context)->actions, sizeof actions_of(context)->actions);
}

static berth_status restore_actions(struct context *context, void *saved) {
    memcpy(actions_of(context)->actions, saved, sizeof actions_of(context)->actions);
    return BERTH_OK;
}

const struct resource crash_action_resource = {RESOURCE_STATE(struct crash_actions),
                                               .is_contained = true, .undo = forget_actions,
                                               .save = save_actions, .restore = restore_actions};
