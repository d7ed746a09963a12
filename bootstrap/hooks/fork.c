/* Keeps the handlers of all contexts in one list, in place of libc's. runtime/fork.c calls them
 * around the host's fork. A contained context's fork and its checkpoints call only that
 * context's. */
#include "fork.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "berth.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct fork_handler {
    struct context *context;
    const struct module *caller;
    any_function functions[FORK_STAGES];
};

static struct list handlers;         /* in order of registration */
static THREAD_LOCAL struct list due; /* those of this fork; their contexts are held */

static THREAD_LOCAL bool are_skipped;

static void call_function(void *function) {
    as_function(function)();
}

static void call(struct context *context, any_function function) {
    if (function)
        call_back_into(context, call_function, as_address(function));
}

/* A context that another thread is resetting is left out, since a new holder would make the reset
 * fail. The child cannot use that context anyway. */
static bool enter_locked(const struct fork_handler *handler) {
    struct context *context = handler->context;
    return handler->caller->stage != MODULE_CLOSED &&
           (!context->life.resetting || context_has_insider_locked(context)) &&
           context_enter_locked(context);
}

/* A handler may itself fork, which would overwrite `due`. So the handlers are called from a local
 * list, and `due` is set only after the last has returned. */
void fork_handlers_prepare(void) {
    struct list own = {0};
    lock();
    for (size_t i = 0; !are_skipped && i < handlers.count && list_reserve(&own, 1); i++)
        if (enter_locked(handlers.items[i]))
            list_push(&own, handlers.items[i]);
    unlock();
    for (size_t i = own.count; i--;) {
        const struct fork_handler *handler = own.items[i];
        call(handler->context, handler->functions[FORK_PREPARE]);
    }
    due = own;
}

void fork_handlers_finish(bool in_child) {
    struct list own = due;
    due = (struct list){0};
    for (size_t i = 0; i < own.count; i++) {
        const struct fork_handler *handler = own.items[i];
        call(handler->context, handler->functions[in_child ? FORK_CHILD : FORK_PARENT]);
        context_leave(handler->context);
    }
    list_free(&own);
}

static bool is_own(const struct context *context, size_t index) {
    return ((struct fork_handler *)handlers.items[index])->context == context;
}

pid_t fork_without_handlers(void) {
    are_skipped = true;
    pid_t child = fork();
    are_skipped = false;
    return child;
}

void fork_handlers_run_own(struct context *context, enum fork_stage stage,
                           bool (*is_left_out)(const struct module *caller)) {
    struct list own = {0};
    lock();
    for (size_t i = 0; i < handlers.count; i++)
        if (is_own(context, i))
            list_push(&own, handlers.items[i]);
    unlock();
    for (size_t i = 0; i < own.count; i++) {
        const struct fork_handler *handler =
            own.items[stage == FORK_PREPARE ? own.count - 1 - i : i];
        if (handler->caller->stage != MODULE_CLOSED &&
            !(is_left_out && is_left_out(handler->caller)))
            call(context, handler->functions[stage]);
    }
    list_free(&own);
}

static void remove_handlers(struct context *context) {
    size_t kept = 0;
    lock();
    for (size_t i = 0; i < handlers.count; i++)
        if (is_own(context, i))
            free(handlers.items[i]);
        else
            handlers.items[kept++] = handlers.items[i];
    handlers.count = kept;
    if (!kept)
        list_free(&handlers);
    unlock();
}

/* Copies the context's handlers into an array, which ends with an entry that has no context. */
static berth_status save(struct context *context, void **out) {
    lock();
    struct fork_handler *copy = *out = calloc(handlers.count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < handlers.count; i++)
        if (is_own(context, i))
            *copy++ = *(struct fork_handler *)handlers.items[i];
    unlock();
    return *out ? BERTH_OK : fail_memory();
}

static berth_status restore(struct context *context, void *saved) {
    remove_handlers(context);
    for (const struct fork_handler *each = saved; each->context; each++) {
        void *copy = NULL;
        if (save_bytes(&copy, each, sizeof *each) || !locked_push_owned(&handlers, copy))
            return fail_memory();
    }
    return BERTH_OK;
}

const struct resource fork_resource = {NO_RESOURCE_STATE, .undo = remove_handlers, .save = save,
                                       .restore = restore};

static int hook_atfork(const struct module *caller, any_function prepare, any_function parent,
                       any_function child) {
    any_function first = prepare ? prepare : parent;
    struct context *context = context_answering_for(caller, first ? first : child);
    struct fork_handler *handler = malloc(sizeof *handler);
    if (handler)
        *handler = (struct fork_handler){context, caller, {prepare, parent, child}};
    resource_use(context, &fork_resource);
    return locked_push_owned(&handlers, handler) ? 0 : ENOMEM;
}

void fork_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_CALLER("__register_atfork", hook_atfork, .flags = HOOK_NEEDS_MODULE),
        WITH_CALLER("pthread_atfork", hook_atfork, .flags = HOOK_NEEDS_MODULE),
    };
    hooks_add(table, rows, COUNT(rows));
}
