/* libc's threads use the caller's buffers, so a request holds the context until the context's code
 * has seen it finish. A queue's notification does not hold it, and is cancelled at the unload. */
#include "async.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"
#include "signals/notifications.h"

#include <aio.h>
#include <errno.h>
#include <mqueue.h>
#include <netdb.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A request in progress. A signal handler may call aio_error or aio_return, so collecting a result
 * takes no lock and frees nothing: it only clears `block`. Records are never freed, and one is used
 * again once its hold has been removed. */
struct request {
    struct request *next;
    _Atomic(const void *) block;
    const struct context *context; /* NULL while it has no hold */
};

static _Atomic(struct request *) requests;

static bool is_collected(struct hold *hold) {
    struct request *request = (struct request *)hold->key;
    if (request->block)
        return false;
    request->context = NULL;
    return true;
}

static void collect(const void *block) {
    for (struct request *request = requests; request; request = request->next)
        if (request->block == block)
            atomic_compare_exchange_strong(&request->block, &(const void *){block}, NULL);
}

/* The context's record of the block, or else an unused one. NULL without memory. */
static struct request *request_for_locked(const struct context *context, const void *block) {
    struct request *unused = NULL;
    for (struct request *request = requests; request; request = request->next) {
        if (request->context == context && request->block == block)
            return request;
        unused = request->context ? unused : request;
    }
    if (!unused && (unused = calloc(1, sizeof *unused))) {
        unused->next = requests;
        requests = unused;
    }
    return unused;
}

/* Makes the block hold the context. Gives the record, or NULL if the block has one already. Without
 * memory the context is held for good, which is safe. */
static struct request *hold_block(struct context *context, const char *what, const void *block) {
    struct hold *hold = malloc(sizeof *hold);
    lock();
    struct request *request = hold ? request_for_locked(context, block) : NULL;
    bool is_new = request && !request->context;
    if (is_new) {
        request->context = context;
        request->block = block;
        *hold = (struct hold){
            .kind = HOLD_OTHER, .what = what, .key = request, .has_ended = is_collected};
        hold_add_locked(context, hold);
    }
    unlock();
    if (!request)
        context_add_hold(context, what, NULL);
    if (!is_new)
        free(hold);
    return is_new ? request : NULL;
}

/* libc reads a SIGEV_THREAD callback from the caller's control block when the request ends, so
 * berth cannot wrap it and see it return. Such a request holds the context for good. */
static struct request *hold_request(struct context *context, const struct aiocb *block) {
    static const char for_good = 0;
    if (block->aio_sigevent.sigev_notify == SIGEV_THREAD)
        return hold_block(context, "asynchronous I/O with SIGEV_THREAD, whose end cannot be seen",
                          &for_good);
    return hold_block(context, "asynchronous I/O whose result it has not collected", block);
}

/* Takes the hold back if libc has refused the request. `request` is NULL if the block had a hold
 * before, which must stay, since the earlier request may still be in progress. */
static int submitted(struct request *request, int result) {
    if (result != 0 && request)
        request->block = NULL;
    return result;
}

static int hook_aio_read(const struct module *caller, struct aiocb *block) {
    struct request *request = hold_request(caller->context, block);
    return submitted(request, aio_read(block));
}

static int hook_aio_write(const struct module *caller, struct aiocb *block) {
    struct request *request = hold_request(caller->context, block);
    return submitted(request, aio_write(block));
}

static int hook_aio_fsync(const struct module *caller, int operation, struct aiocb *block) {
    struct request *request = hold_request(caller->context, block);
    return submitted(request, aio_fsync(operation, block));
}

/* A zeroed control block asks for signal 0, which is none. */
static bool is_signalled(const struct aiocb *block) {
    return block->aio_sigevent.sigev_notify == SIGEV_SIGNAL && block->aio_sigevent.sigev_signo;
}

/* A request that sends a signal is not collected, and so holds the context for good. The signal may
 * come after the result, and needs the context's handler. */
static int hook_aio_error(const struct aiocb *block) {
    int result = aio_error(block);
    if (result != EINPROGRESS && !is_signalled(block))
        collect(block);
    return result;
}

static ssize_t hook_aio_return(struct aiocb *block) {
    hook_aio_error(block);
    return aio_return(block);
}

/* Points *event at a wrapped copy, unless it is NULL. The result is notification_wrap's. */
static int64_t wrap(const struct module *caller, struct sigevent **event, struct sigevent *copy) {
    if (!*event)
        return 0;
    *copy = **event;
    *event = copy;
    return notification_wrap(caller, copy, true);
}

static int hook_lio_listio(const struct wrapped_call *call) {
    const struct module *caller = call->caller;
    int mode = (int)call->arguments[0];
    struct aiocb *const *list = (struct aiocb *const *)call->arguments[1];
    int count = (int)call->arguments[2];
    struct sigevent *event = (struct sigevent *)call->arguments[3];
    struct wrapped_call changed = *call;
    struct sigevent copy;
    if (mode != LIO_WAIT && mode != LIO_NOWAIT)
        return (int)hook_wrapped(call);
    if (mode == LIO_NOWAIT && wrap(caller, &event, &copy) < 0) {
        errno = EAGAIN;
        return -1;
    }
    for (int i = 0; i < count; i++)
        if (list[i] && list[i]->aio_lio_opcode != LIO_NOP)
            hold_request(caller->context, list[i]);
    changed.arguments[3] = (uintptr_t)event;
    int result = (int)hook_wrapped(&changed);
    /* After LIO_WAIT every request is over, even on failure, unless a signal has ended the wait. */
    for (int i = 0; i < count && mode == LIO_WAIT && (result == 0 || errno != EINTR); i++)
        if (list[i] && list[i]->aio_lio_opcode != LIO_NOP)
            collect(list[i]);
    return result;
}

static int hook_getaddrinfo_a(const struct module *caller, int mode, struct gaicb *list[],
                              int count, struct sigevent *event) {
    struct sigevent copy;
    if (mode == GAI_NOWAIT && wrap(caller, &event, &copy) < 0)
        return EAI_MEMORY;
    for (int i = 0; i < count && mode == GAI_NOWAIT; i++)
        if (list[i])
            hold_block(caller->context, "a getaddrinfo_a whose result it has not collected",
                       list[i]);
    return getaddrinfo_a(mode, list, count, event);
}

static int hook_gai_error(struct gaicb *block) {
    int result = gai_error(block);
    if (result != EAI_INPROGRESS)
        collect(block);
    return result;
}

/* A cancelled lookup is collected here, since gai_error goes on saying that it is in progress. */
static int hook_gai_cancel(struct gaicb *block) {
    int result = gai_cancel(block);
    if (result == EAI_CANCELED || result == EAI_ALLDONE)
        collect(block);
    return result;
}

/* A queue's notification that the context has asked for. */
struct watch {
    mqd_t queue;
    int64_t notification;
    uint64_t serial;
};

static struct list *watches_of(const struct context *context) {
    return resource_state(context, &queue_resource);
}

/* A notification that has been delivered is not cancelled. It has left the queue free, and somebody
 * else in the process may have registered since. */
static void cancel_notifications(struct context *context) {
    for (void *item; locked_pop(watches_of(context), &item); free(item)) {
        const struct watch *watch = item;
        if (!watch->notification || notification_is_pending(watch->notification))
            mq_notify(watch->queue, NULL);
    }
}

const struct resource queue_resource = {RESOURCE_STATE(struct list), .quiet = cancel_notifications};

static void forget_watches(const struct context *context, mqd_t queue, uint64_t before) {
    lock();
    for (size_t i = watches_of(context)->count; i--;) {
        struct watch *watch = watches_of(context)->items[i];
        if (watch->queue == queue && watch->serial < before) {
            list_remove(watches_of(context), watch);
            free(watch);
        }
    }
    unlock();
}

/* The notification may arrive before this returns, and its callback may register the next one. So
 * only the records with an older serial are dropped. */
static int watch_queue(struct context *context, struct watch watch, const struct sigevent *event) {
    struct watch *record = malloc(sizeof *record);
    if (record)
        *record = watch;
    if (!record || mq_notify(watch.queue, event) != 0) {
        free(record);
        return -1;
    }
    forget_watches(context, watch.queue, watch.serial);
    if (!event)
        free(record);
    else if (!locked_push_owned(resource_use(context, &queue_resource), record)) {
        mq_notify(watch.queue, NULL);
        errno = ENOMEM;
        return -1;
    }
    return 0;
}

static int hook_mq_notify(const struct module *caller, mqd_t queue, struct sigevent *event) {
    static _Atomic uint64_t serials;
    struct sigevent copy;
    struct watch watch = {queue, wrap(caller, &event, &copy), ++serials};
    if (watch.notification >= 0 && watch_queue(caller->context, watch, event) == 0)
        return 0;
    notification_withdraw(watch.notification);
    return -1;
}

static int hook_mq_close(const struct module *caller, mqd_t queue) {
    forget_watches(caller->context, queue, UINT64_MAX);
    return mq_close(queue);
}

void async_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_CALLER("aio_read", hook_aio_read),
        WITH_CALLER("aio_read64", hook_aio_read),
        WITH_CALLER("aio_write", hook_aio_write),
        WITH_CALLER("aio_write64", hook_aio_write),
        WITH_CALLER("aio_fsync", hook_aio_fsync),
        WITH_CALLER("aio_fsync64", hook_aio_fsync),
        PLAIN("aio_error", hook_aio_error),
        PLAIN("aio_error64", hook_aio_error),
        PLAIN("aio_return", hook_aio_return),
        PLAIN("aio_return64", hook_aio_return),
        VERSIONED("lio_listio", hook_lio_listio, .traits = TRAIT_LEAVES_POINTERS),
        VERSIONED("lio_listio64", hook_lio_listio, .traits = TRAIT_LEAVES_POINTERS),
        WITH_CALLER("getaddrinfo_a", hook_getaddrinfo_a),
        PLAIN("gai_error", hook_gai_error),
        PLAIN("gai_cancel", hook_gai_cancel),
        WITH_CALLER("mq_notify", hook_mq_notify),
        WITH_CALLER("mq_close", hook_mq_close),
    };
    hooks_add(table, rows, COUNT(rows));
}
