/* Keeps a context's exit handlers in one list, latest first, with serial numbers for marks. Each is
 * taken off the list before it runs, as a guarded call, so a handler may add others or exit. */
#include "exit_handlers.h"

#include "base/lock.h"
#include "base/macros.h"
#include "context.h"
#include "frame.h"
#include "image/module.h"

#include <stdlib.h>

struct exit_handler {
    _Atomic(struct exit_handler *) earlier;
    uint64_t serial;
    const struct module *module;
    enum handler_kind kind;
    any_function function;
    void *argument;
    int status;
};

static _Atomic uint64_t serials;

bool exit_handler_add(struct context *context, const struct module *module, enum handler_kind kind,
                      any_function function, void *argument) {
    struct exit_handler *handler = malloc(sizeof *handler);
    if (!handler)
        return false;
    lock();
    *handler = (struct exit_handler){
        context->exit_handlers, ++serials, module, kind, function, argument, 0};
    context->exit_handlers = handler;
    unlock();
    return true;
}

uint64_t exit_handlers_mark(void) {
    return serials;
}

static struct exit_handler *take_latest(struct context *context, uint64_t mark) {
    lock();
    struct exit_handler *handler = context->exit_handlers;
    if (handler && handler->serial > mark)
        context->exit_handlers = handler->earlier;
    else
        handler = NULL;
    context->exit_handlers_taken += handler != NULL;
    unlock();
    return handler;
}

static void call_handler(void *argument) {
    const struct exit_handler *handler = argument;
    if (handler->kind == HANDLER_STATUS)
        ((void (*)(int, void *))handler->function)(handler->status, handler->argument);
    else
        ((void (*)(void *))handler->function)(handler->argument);
}

void exit_handlers_drop_since(struct context *context, uint64_t mark) {
    for (struct exit_handler *handler; (handler = take_latest(context, mark));)
        free(handler);
}

/* quick_exit runs only the handlers of at_quick_exit, and exit only the others. The rest are
 * dropped. */
static struct ending run_handlers(struct context *context, uint64_t mark, int status, bool quick) {
    struct ending ending = {.code = status};
    for (struct exit_handler *handler; !ending.abrupt && (handler = take_latest(context, mark));) {
        handler->status = ending.code;
        if ((handler->kind == HANDLER_QUICK) == quick && !guarded(context, call_handler, handler))
            ending = last_ending();
        free(handler);
    }
    exit_handlers_drop_since(context, mark);
    return ending;
}

struct ending exit_handlers_run_all(struct context *context, int status) {
    return run_handlers(context, 0, status, false);
}

struct ending exit_handlers_run_quick(struct context *context, int status) {
    return run_handlers(context, 0, status, true);
}

struct ending exit_handlers_run_since(struct context *context, uint64_t mark, int status) {
    lock();
    uint64_t limit = serials;
    for (const struct exit_handler *handler = context->exit_handlers;
         handler && handler->serial > mark; handler = handler->earlier)
        if (handler->kind == HANDLER_PLAIN || handler->kind == HANDLER_STATUS)
            limit = handler->serial - 1;
    unlock();
    return run_handlers(context, limit, status, false);
}

struct ending exit_handlers_run_ahead(struct context *context, int status) {
    return run_handlers(context, context->construction.program_mark, status, false);
}

static struct exit_handler *take_latest_of(struct context *context, const struct module *module) {
    lock();
    _Atomic(struct exit_handler *) *link = &context->exit_handlers;
    while (*link && (*link)->module != module)
        link = &(*link)->earlier;
    struct exit_handler *handler = *link;
    if (handler)
        *link = handler->earlier;
    context->exit_handlers_taken += handler != NULL;
    unlock();
    return handler;
}

void exit_handlers_run_of(struct context *context, const struct module *module) {
    for (struct exit_handler *handler;
         context->exit_handlers && (handler = take_latest_of(context, module)); free(handler))
        if (handler->kind != HANDLER_QUICK)
            guarded(context, call_handler, handler);
}

bool exit_handlers_point_into_locked(const struct module *module) {
    const struct exit_handler *handler = module->context->exit_handlers;
    while (handler && handler->module != module &&
           !module_contains(module, (uintptr_t)handler->function))
        handler = handler->earlier;
    return handler != NULL;
}

bool exit_handlers_save(const struct context *context, struct saved_exit_handlers *saved) {
    size_t count = 0;
    for (const struct exit_handler *each = context->exit_handlers; each; each = each->earlier)
        count++;
    *saved = (struct saved_exit_handlers){calloc(count + 1, sizeof *saved->items), count, serials,
                                          context->exit_handlers_taken};
    for (const struct exit_handler *each = context->exit_handlers; saved->items && each;
         each = each->earlier)
        saved->items[--count] = *each;
    return saved->items != NULL;
}

/* If no handler has left the list since the save, dropping the later ones is enough. Otherwise the
 * list is built again from the copies. */
bool exit_handlers_restore(struct context *context, struct saved_exit_handlers *saved) {
    bool is_intact = context->exit_handlers_taken == saved->taken;
    exit_handlers_drop_since(context, is_intact ? saved->mark : 0);
    for (size_t i = 0; !is_intact && i < saved->count; i++) {
        struct exit_handler *handler = malloc(sizeof *handler);
        if (!handler)
            return false;
        *handler = saved->items[i];
        handler->earlier = context->exit_handlers;
        context->exit_handlers = handler;
    }
    saved->taken = context->exit_handlers_taken += !is_intact;
    return true;
}
