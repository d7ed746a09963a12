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
    struct module items[];
};

void saved_modules_free(struct saved_modules *saved) {
    if (!saved)
        return;
    list_free(&saved->modules.host_loads);
    list_free(&saved->modules.global_scope);
    free(saved->exit_handlers.items);
    free(saved);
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
        exit_handlers_save(context, &saved->exit_handlers))
        return saved;
    saved_modules_free(saved);
    return NULL;
}

void modules_keep(struct context *context, bool has_checkpoint) {
    for (struct batch *batch = context->modules.batches; batch; batch = batch->previous)
        batch->is_saved = has_checkpoint;
}

bool modules_have_changed(const struct context *context, const struct saved_modules *saved) {
    return context->modules.generation != saved->modules.generation;
}

bool is_in_unsaved_module(const struct context *context, uintptr_t address) {
    for (const struct batch *batch = context->modules.batches; batch && !batch->is_saved;
         batch = batch->previous)
        for (const struct module *each = batch->first; each != batch->last->next; each = each->next)
            if (module_contains(each, address))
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
        forget_dropped_uses(context);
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
        if (!context_unlink(context, saved->modules.batches))
            return context_fail_held(context);
        context_drop_batches(context, saved->modules.batches);
    }
    lock();
    bool whole = restore_records_locked(context, saved);
    unlock();
    return whole ? BERTH_OK : fail_memory();
}
