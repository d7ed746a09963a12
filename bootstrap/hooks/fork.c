#include "fork.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <errno.h>
#include <stdlib.h>

struct fork_handler {
    struct context *context;
    const struct module *caller;
    any_function prepare;
    any_function parent;
    any_function child;
};

static struct list handlers;         /* in order of registration */
static THREAD_LOCAL struct list due; /* those of this fork; their contexts are held */

static void call_function(void *function) {
    as_function(function)();
}

static void call(struct context *context, any_function function) {
    if (function)
        call_back_into(context, call_function, as_address(function));
}

/* A handler may fork too, so `due` is in use only while none is running. */
void fork_handlers_prepare(void) {
    struct list own = {0};
    lock();
    for (size_t i = 0; i < handlers.count && list_reserve(&own, 1); i++)
        if (((struct fork_handler *)handlers.items[i])->caller->stage != MODULE_CLOSED &&
            context_enter_locked(((struct fork_handler *)handlers.items[i])->context))
            list_push(&own, handlers.items[i]);
    unlock();
    for (size_t i = own.count; i--;) {
        const struct fork_handler *handler = own.items[i];
        call(handler->context, handler->prepare);
    }
    due = own;
}

void fork_handlers_finish(bool in_child) {
    struct list own = due;
    due = (struct list){0};
    for (size_t i = 0; i < own.count; i++) {
        const struct fork_handler *handler = own.items[i];
        call(handler->context, in_child ? handler->child : handler->parent);
        context_leave(handler->context);
    }
    list_free(&own);
}

static bool is_own(const struct context *context, size_t index) {
    return ((struct fork_handler *)handlers.items[index])->context == context;
}

void fork_handlers_run_own(struct context *context, bool prepares) {
    struct list own = {0};
    lock();
    for (size_t i = 0; i < handlers.count; i++)
        if (is_own(context, i))
            list_push(&own, handlers.items[i]);
    unlock();
    for (size_t i = 0; i < own.count; i++) {
        const struct fork_handler *handler = own.items[prepares ? own.count - 1 - i : i];
        if (handler->caller->stage != MODULE_CLOSED)
            call(context, prepares ? handler->prepare : handler->parent);
    }
    list_free(&own);
}

static berth_status save_count(struct context *context, void **saved) {
    size_t count = 0;
    lock();
    for (size_t i = 0; i < handlers.count; i++)
        count += is_own(context, i);
    unlock();
    return save_bytes(saved, &count, sizeof count);
}

/* Keeps the context's first handlers, as many as *count says. */
static berth_status remove_beyond(struct context *context, void *count) {
    size_t seen = 0;
    size_t kept = 0;
    lock();
    for (size_t i = 0; i < handlers.count; i++)
        if (is_own(context, i) && ++seen > *(size_t *)count)
            free(handlers.items[i]);
        else
            handlers.items[kept++] = handlers.items[i];
    handlers.count = kept;
    if (!kept)
        list_free(&handlers);
    unlock();
    return BERTH_OK;
}

static void remove_handlers(struct context *context) {
    remove_beyond(context, &(size_t){0});
}

const struct resource fork_resource = {NO_RESOURCE_STATE, .undo = remove_handlers,
                                       .save = save_count, .restore = remove_beyond};

static int hook_atfork(const struct module *caller, any_function prepare, any_function parent,
                       any_function child) {
    struct context *context = context_answering_for(caller, prepare  ? prepare
                                                            : parent ? parent
                                                                     : child);
    struct fork_handler *handler = malloc(sizeof *handler);
    if (handler)
        *handler = (struct fork_handler){context, caller, prepare, parent, child};
    resource_use(context, &fork_resource);
    return locked_push_owned(&handlers, handler) ? 0 : ENOMEM;
}

void fork_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_CALLER("__register_atfork", hook_atfork),
        WITH_CALLER("pthread_atfork", hook_atfork),
    };
    hooks_add(table, rows, COUNT(rows));
}
