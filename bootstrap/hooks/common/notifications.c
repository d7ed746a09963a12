/* SIGEV_THREAD notifications. libc starts their threads, possibly after the timer or queue has
 * gone, so it is given a token to look up instead of the module's function. */
#include "hooks.h"

#include <stdlib.h>

struct notice {
    struct remnant remnant;
    struct context *context;
    void (*function)(union sigval);
    union sigval value;
    bool once;
};

static struct list notices;
static const char for_a_notification[] = "started for a notification";

static struct notice *find_locked(uintptr_t token) {
    for (size_t i = notices.count; i--;)
        if (((struct notice *)notices.items[i])->remnant.key == token)
            return notices.items[i];
    return NULL;
}

static void forget(struct context *context, struct remnant *notice) {
    (void)context;
    lock();
    list_remove(&notices, notice);
    unlock();
}

void notice_withdraw(int64_t token) {
    lock();
    struct notice *notice = find_locked((uintptr_t)token);
    /* An unloading thread may have taken it off the context's list, and then frees it. */
    if (notice && remnant_find_locked(notice->context, forget, (uintptr_t)token)) {
        list_remove(&notices, notice);
        LIST_REMOVE(&notice->remnant, link);
    } else {
        notice = NULL;
    }
    unlock();
    free(notice);
}

/* Once nothing but notifications delays an unload, no more begin: ticks that overlap would hold
 * the context for ever. */
static bool takes_notices_locked(struct context *context) {
    const struct hold *hold = NULL;
    context_reap_holds_locked(context);
    LIST_FOREACH (hold, &context->holds, link)
        if (hold->what != for_a_notification && !hold->is_duty)
            break;
    return !context->sealed && (context->state == BERTH_STATE_OPEN || hold || context->calls ||
                                !LIST_EMPTY(&context->handles));
}

static void deliver(union sigval token) {
    struct hold *hold = thread_hold_new(for_a_notification, NULL);
    struct notice notice = {0};
    lock();
    const struct notice *found = hold ? find_locked((uintptr_t)token.sival_ptr) : NULL;
    if (found && takes_notices_locked(found->context)) {
        notice = *found;
        hold->code = as_address((any_function)notice.function);
        hold_add_locked(notice.context, hold);
    }
    unlock();
    if (!notice.function) {
        free(hold);
        return;
    }
    thread_hold_begin(hold, notice.context->id);
    if (notice.once)
        notice_withdraw((int64_t)notice.remnant.key);
    notice.function(notice.value);
}

int64_t notice_wrap(const struct module *caller, struct sigevent *event, bool once) {
    static _Atomic uintptr_t tokens;
    if (event->sigev_notify != SIGEV_THREAD || !event->sigev_notify_function)
        return 0;
    struct context *context =
        context_answering_for(caller, (any_function)event->sigev_notify_function);
    struct notice *notice = malloc(sizeof *notice);
    uintptr_t token = ++tokens;
    if (notice)
        *notice = (struct notice){{.undo = forget, .key = token, .early = true},
                                  context,
                                  event->sigev_notify_function,
                                  event->sigev_value,
                                  once};
    lock();
    bool added = list_push_owned(&notices, notice);
    unlock();
    if (!added)
        return -1;
    remnant_add(context, &notice->remnant);
    event->sigev_notify_function = deliver;
    event->sigev_value.sival_ptr = (void *)token;
    return (int64_t)token;
}
