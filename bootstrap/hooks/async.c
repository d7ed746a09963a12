/* Work that libc does on threads of its own, with the caller's buffers: asynchronous I/O, name
 * lookups and message queues. A request holds the context until its code has seen it finish. */
#include "async.h"

#include "base/list.h"
#include "base/locked_list.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/resource.h"
#include "hooks/common/notifications.h"
#include "image/hook.h"
#include "image/module.h"

#include <aio.h>
#include <errno.h>
#include <mqueue.h>
#include <netdb.h>
#include <signal.h>

/* The callback is read from the control block when the request ends, so it cannot be wrapped. */
static void hold_request(struct context *context, const struct aiocb *request) {
    static const char for_good = 0;
    const void *key =
        request->aio_sigevent.sigev_notify == SIGEV_THREAD ? &for_good : (void *)request;
    context_drop_hold(context, key);
    context_add_hold(context,
                     key == request
                         ? "asynchronous I/O whose result it has not collected"
                         : "asynchronous I/O with SIGEV_THREAD, whose end cannot be seen",
                     key);
}

static int submitted(const struct module *caller, const struct aiocb *request, int result) {
    int error = errno;
    if (result != 0)
        context_drop_hold(caller->context, request);
    errno = error;
    return result;
}

static int hook_aio_read(const struct module *caller, struct aiocb *request) {
    hold_request(caller->context, request);
    return submitted(caller, request, aio_read(request));
}

static int hook_aio_write(const struct module *caller, struct aiocb *request) {
    hold_request(caller->context, request);
    return submitted(caller, request, aio_write(request));
}

static int hook_aio_fsync(const struct module *caller, int operation, struct aiocb *request) {
    hold_request(caller->context, request);
    return submitted(caller, request, aio_fsync(operation, request));
}

/* A zeroed control block asks for signal 0, which is none. */
static bool is_signalled(const struct aiocb *request) {
    return request->aio_sigevent.sigev_notify == SIGEV_SIGNAL && request->aio_sigevent.sigev_signo;
}

/* In a signal handler this must not take the lock, so a signalled request holds for good. */
static int hook_aio_error(const struct module *caller, const struct aiocb *request) {
    int result = aio_error(request);
    if (result != EINPROGRESS && !is_signalled(request))
        context_drop_hold(caller->context, request);
    return result;
}

static ssize_t hook_aio_return(const struct module *caller, struct aiocb *request) {
    hook_aio_error(caller, request);
    return aio_return(request);
}

/* Points *event at a wrapped copy, unless it is NULL. */
static bool wrap(const struct module *caller, struct sigevent **event, struct sigevent *copy) {
    if (!*event)
        return true;
    *copy = **event;
    *event = copy;
    return notification_wrap(caller, copy, true) >= 0;
}

static int hook_lio_listio(const struct module *caller, int mode, struct aiocb *const list[],
                           int count, struct sigevent *event) {
    struct sigevent copy;
    if (mode == LIO_NOWAIT && !wrap(caller, &event, &copy))
        return -1;
    for (int i = 0; i < count; i++)
        if (list[i] && list[i]->aio_lio_opcode != LIO_NOP)
            hold_request(caller->context, list[i]);
    int result = lio_listio(mode, list, count, event);
    for (int i = 0; i < count && mode == LIO_WAIT && result == 0; i++)
        context_drop_hold(caller->context, list[i]);
    return result;
}

static int hook_getaddrinfo_a(const struct module *caller, int mode, struct gaicb *list[],
                              int count, struct sigevent *event) {
    struct sigevent copy;
    if (mode == GAI_NOWAIT && !wrap(caller, &event, &copy))
        return EAI_MEMORY;
    for (int i = 0; i < count && mode == GAI_NOWAIT; i++)
        if (list[i])
            context_add_hold(caller->context, "a getaddrinfo_a whose result it has not collected",
                             list[i]);
    return getaddrinfo_a(mode, list, count, event);
}

static int hook_gai_error(const struct module *caller, struct gaicb *request) {
    int result = gai_error(request);
    if (result != EAI_INPROGRESS)
        context_drop_hold(caller->context, request);
    return result;
}

static void cancel_notifications(struct context *context) {
    for (void *queue; locked_pop(resource_state(context, &queue_resource), &queue);)
        mq_notify((mqd_t)(intptr_t)queue, NULL);
}

const struct resource queue_resource = {RESOURCE_STATE(struct list), .quiet = cancel_notifications};

static int hook_mq_notify(const struct module *caller, mqd_t queue, struct sigevent *event) {
    struct sigevent copy;
    if (!wrap(caller, &event, &copy) ||
        !locked_push_once(resource_use(caller->context, &queue_resource), (void *)(intptr_t)queue))
        return -1;
    return mq_notify(queue, event);
}

static int hook_mq_close(const struct module *caller, mqd_t queue) {
    locked_remove(resource_state(caller->context, &queue_resource), (void *)(intptr_t)queue);
    return mq_close(queue);
}

const struct hook async_hooks[] = {
    WITH_CALLER("aio_read", hook_aio_read),
    WITH_CALLER("aio_read64", hook_aio_read),
    WITH_CALLER("aio_write", hook_aio_write),
    WITH_CALLER("aio_write64", hook_aio_write),
    WITH_CALLER("aio_fsync", hook_aio_fsync),
    WITH_CALLER("aio_fsync64", hook_aio_fsync),
    WITH_CALLER("aio_error", hook_aio_error),
    WITH_CALLER("aio_error64", hook_aio_error),
    WITH_CALLER("aio_return", hook_aio_return),
    WITH_CALLER("aio_return64", hook_aio_return),
    WITH_CALLER("lio_listio", hook_lio_listio),
    WITH_CALLER("lio_listio64", hook_lio_listio),
    WITH_CALLER("getaddrinfo_a", hook_getaddrinfo_a),
    WITH_CALLER("gai_error", hook_gai_error),
    WITH_CALLER("mq_notify", hook_mq_notify),
    WITH_CALLER("mq_close", hook_mq_close),
    {0},
};
