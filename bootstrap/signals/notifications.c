/* libc starts a notification's thread, possibly after the timer or queue has gone. So libc is given
 * `deliver` and a token to look up, instead of the module's function and value. */
#include "notifications.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "berth.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/threads.h"
#include "image/module.h"

#include <signal.h>
#include <stdlib.h>

struct notification {
    uintptr_t token;
    struct context *context;
    void (*function)(union sigval);
    union sigval value;
    bool once;
};

static struct list notifications;

static struct notification *find_locked(uintptr_t token) {
    for (size_t i = notifications.count; i--;)
        if (((struct notification *)notifications.items[i])->token == token)
            return notifications.items[i];
    return NULL;
}

static void forget_locked(struct notification *notification) {
    list_remove(&notifications, notification);
    free(notification);
}

static void withdraw_all(struct context *context) {
    lock();
    for (size_t i = notifications.count; i--;)
        if (((struct notification *)notifications.items[i])->context == context)
            forget_locked(notifications.items[i]);
    unlock();
}

const struct resource notification_resource = {NO_RESOURCE_STATE, .quiet = withdraw_all};

void notification_withdraw(int64_t token) {
    lock();
    forget_locked(find_locked((uintptr_t)token));
    unlock();
}

bool notification_is_pending(int64_t token) {
    lock();
    bool pending = find_locked((uintptr_t)token) != NULL;
    unlock();
    return pending;
}

/* Once nothing but notifications delays an unload, no more begin: ticks that overlap would hold
 * the context for ever. */
static bool takes_notifications_locked(struct context *context) {
    const struct hold *hold = NULL;
    context_reap_holds_locked(context);
    LIST_FOREACH (hold, &context->holds.list, link)
        if (hold->kind != HOLD_NOTIFICATION && hold->kind != HOLD_THREAD_TASK)
            break;
    return !context->life.sealed && !context->life.stop &&
           (context->life.state == BERTH_STATE_OPEN || hold || context->life.calls ||
            !LIST_EMPTY(&context->handles));
}

static void call_function(void *argument) {
    const struct notification *notification = argument;
    notification->function(notification->value);
}

static void deliver(union sigval token) {
    struct hold *hold = thread_hold_new(HOLD_NOTIFICATION, NULL);
    struct notification notification = {0};
    lock();
    const struct notification *found = hold ? find_locked((uintptr_t)token.sival_ptr) : NULL;
    if (found && takes_notifications_locked(found->context)) {
        notification = *found;
        hold->code = as_address((any_function)notification.function);
        hold_add_locked(notification.context, hold);
    }
    unlock();
    if (!notification.function) {
        free(hold);
        return;
    }
    thread_hold_begin(hold, notification.context->id);
    if (notification.once)
        notification_withdraw((int64_t)notification.token);
    thread_run(notification.context, call_function, &notification);
}

int64_t notification_wrap(const struct module *caller, struct sigevent *event, bool once) {
    static _Atomic uintptr_t tokens;
    if (event->sigev_notify != SIGEV_THREAD || !event->sigev_notify_function)
        return 0;
    struct context *context =
        context_answering_for(caller, (any_function)event->sigev_notify_function);
    struct notification *notification = malloc(sizeof *notification);
    uintptr_t token = ++tokens;
    if (notification)
        *notification = (struct notification){token, context, event->sigev_notify_function,
                                              event->sigev_value, once};
    resource_use(context, &notification_resource);
    if (!locked_push_owned(&notifications, notification))
        return -1;
    event->sigev_notify_function = deliver;
    event->sigev_value.sival_ptr = (void *)token;
    return (int64_t)token;
}
