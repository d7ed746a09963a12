/* Copies the records of a context's modules, and its exit handlers, and writes them back in a
 * restore. Each batch counts the checkpoints that have it. The list of modules is rebuilt only if
 * its generation has changed. */
#include "saved_modules.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "context.h"
#include "exit_handlers.h"
#include "hold_report.h"
#include "image/module.h"
#include "modules.h"

#include <stdatomic.h>
#include <stdlib.h>

struct saved_modules {
    struct context_modules modules; /* with copies of its lists */
    struct context_construction construction;
    struct saved_exit_handlers exit_handlers;
    struct list batches; /* the latest first */
    struct module items[];
};

static bool is_in_use(const struct context *context, const struct batch *wanted) {
    const struct batch *batch = context->modules.batches;
    while (batch && batch != wanted)
        batch = batch->previous;
    return batch != NULL;
}

void saved_modules_free(struct context *context, struct saved_modules *saved) {
    if (!saved)
        return;
    lock();
    for (size_t i = 0; i < saved->batches.count; i++) {
        struct batch *batch = saved->batches.items[i];
        if (--batch->saves)
            continue;
        list_remove(&context->modules.saved_batches, batch);
        if (!is_in_use(context, batch))
            context_retire_unlisted_locked(context, batch);
    }
    if (!context->modules.saved_batches.count)
        list_free(&context->modules.saved_batches);
    unlock();
    context_free_retired(context);
    list_free(&saved->batches);
    list_free(&saved->modules.host_loads);
    list_free(&saved->modules.global_scope);
    free(saved->exit_handlers.items);
    free(saved);
}

static bool keep_batches(struct context *context, struct list *batches) {
    struct list *all = &context->modules.saved_batches;
    struct batch *batch = context->modules.batches;
    lock();
    for (; batch && list_reserve(all, 1) && list_push(batches, batch); batch = batch->previous)
        if (batch->saves++ == 0)
            list_push(all, batch);
    unlock();
    return !batch;
}

struct saved_modules *modules_save(struct context *context) {
    struct saved_modules *saved =
        calloc(1, sizeof *saved + context->modules.count * sizeof *saved->items);
    if (!saved)
        return NULL;
    saved->modules = context->modules;
    saved->modules.host_loads = saved->modules.global_scope = (struct list){0};
    saved->construction = context->construction;
    struct module *copy = saved->items;
    FOR_EACH_MODULE (module, context)
        *copy++ = *module;
    if (list_push_all(&saved->modules.host_loads, &context->modules.host_loads) &&
        list_push_all(&saved->modules.global_scope, &context->modules.global_scope) &&
        exit_handlers_save(context, &saved->exit_handlers) &&
        keep_batches(context, &saved->batches))
        return saved;
    saved_modules_free(context, saved);
    return NULL;
}

static bool modules_have_changed(const struct context *context, const struct saved_modules *saved) {
    return context->modules.generation != saved->modules.generation;
}

bool saved_modules_contain(const struct saved_modules *saved, uintptr_t address) {
    for (size_t i = 0; i < saved->modules.count; i++)
        if (module_contains(&saved->items[i], address))
            return true;
    return false;
}

static bool is_listed(const struct context *context, const struct module *wanted) {
    FOR_EACH_MODULE (module, context)
        if (module == wanted)
            return true;
    return false;
}

static void forget_dropped_uses(struct context *context) {
    FOR_EACH_MODULE (module, context) {
        module->knows_uses &= module->stage != MODULE_CLOSED;
        for (size_t i = module->uses.count; i--;)
            if (!is_listed(context, module->uses.items[i]))
                list_remove(&module->uses, module->uses.items[i]);
    }
}

static void put_on_list_locked(struct context *context, const struct saved_modules *saved) {
    struct context_modules *modules = &context->modules;
    modules->batches = NULL;
    modules->first = modules->last = NULL;
    for (size_t i = saved->batches.count; i--;) {
        struct batch *batch = saved->batches.items[i];
        batch->previous = modules->batches;
        batch->last->next = NULL;
        *(modules->last ? &modules->last->next : &modules->first) = batch->first;
        modules->batches = batch;
        modules->last = batch->last;
    }
    modules->count = saved->modules.count;
    forget_dropped_uses(context);
}

static void restore_module(struct module *module, const struct module *saved) {
    atomic_store_explicit(&module->stage, saved->stage, memory_order_relaxed);
    atomic_store_explicit(&module->pinned, saved->pinned, memory_order_relaxed);
    module->requester = saved->requester;
    module->group = saved->group;
    module->opens = saved->opens;
    module->load_flags = saved->load_flags;
    module->awaits_destructors = saved->awaits_destructors;
    module->constructed_before = saved->constructed_before;
}

static bool restore_list(struct list *list, const struct list *saved) {
    list->count = 0;
    return list_push_all(list, saved);
}

static bool restore_records_locked(struct context *context, struct saved_modules *saved) {
    const struct module *copy = saved->items;
    if (modules_have_changed(context, saved))
        put_on_list_locked(context, saved);
    FOR_EACH_MODULE (module, context)
        restore_module(module, copy++);
    context->construction = saved->construction;
    context->modules.traits = saved->modules.traits;
    context->modules.executable = NULL;
    context->modules.in_place = saved->modules.in_place;
    saved->modules.generation = ++context->modules.generation;
    return restore_list(&context->modules.host_loads, &saved->modules.host_loads) &&
           restore_list(&context->modules.global_scope, &saved->modules.global_scope);
}

berth_status modules_restore(struct context *context, struct saved_modules *saved) {
    if (!exit_handlers_restore(context, &saved->exit_handlers))
        return fail_memory();
    if (modules_have_changed(context, saved)) {
        const struct batch *kept = context->modules.batches;
        while (kept && !kept->saves)
            kept = kept->previous;
        if (!context_unlink(context, kept))
            return context_fail_held(context);
        context_drop_batches(context, kept);
    }
    lock();
    bool whole = restore_records_locked(context, saved);
    unlock();
    return whole ? BERTH_OK : fail_memory();
}
