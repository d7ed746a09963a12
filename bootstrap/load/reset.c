/* Reset: the first half of an unload, then the modules made new where they lie.
 *
 * The first reset links the modules again and saves their writable data, so contexts that are
 * never reset pay nothing. Later ones only copy that data back. */
#include "context.h"
#include "plan.h"
#include "services/services.h"

#include <stdlib.h>
#include <string.h>

static const struct module *first_of(const struct context *context, const struct batch *batch) {
    return batch->after ? batch->after->next : context->modules;
}

/* The latest batch up to which all are the host's. What a run or dlopen added goes, and with it
 * all that came later and so may be bound to it. */
static struct batch *last_kept_batch(const struct context *context) {
    struct batch *result = context->batches;
    for (struct batch *batch = context->batches; batch; batch = batch->previous)
        if (!list_has(&context->host_loads, first_of(context, batch)))
            result = batch->previous;
    return result;
}

static bool is_kept(const struct context *context, const struct batch *last,
                    const struct module *wanted) {
    const struct batch *next = context->batches;
    while (next != last && next->previous != last)
        next = next->previous;
    const struct module *module = next == last ? NULL : first_of(context, next);
    while (module && module != wanted)
        module = module->next;
    return !module;
}

/* One of the host's loads that has to be made anew. */
struct repeat {
    struct context *provider; /* of an import; the context still holds it */
    size_t size;              /* of the bytes that follow the name; 0 for a file */
    char name[];
};

static struct repeat *repeat_of(const struct module *module) {
    const struct object *object = module->object;
    const char *name = module->target ? module->target->name : module->name;
    size_t size = object && object->from_bytes ? object->size : 0;
    struct repeat *repeat = malloc(sizeof *repeat + strlen(name) + 1 + size);
    if (!repeat)
        return NULL;
    *repeat = (struct repeat){module->target ? module->target->context : NULL, size};
    char *bytes = stpcpy(repeat->name, name) + 1;
    if (size)
        memcpy(bytes, object->bytes, size);
    return repeat;
}

/* Moves the host's loads, from the first that is not kept, to `repeats`. */
static bool take_repeats(struct context *context, const struct batch *last, struct list *repeats) {
    struct list *loads = &context->host_loads;
    size_t kept = 0;
    while (kept < loads->count && is_kept(context, last, loads->items[kept]))
        kept++;
    for (size_t i = kept; i < loads->count; i++)
        if (!list_push_owned(repeats, repeat_of(loads->items[i])))
            return false;
    loads->count = kept;
    return true;
}

static berth_status repeat_load(struct context *context, const struct repeat *repeat) {
    berth_context reference = {.context = context};
    const char *name = repeat->name;
    if (repeat->provider)
        return berth_context_import(&reference, &(berth_context){repeat->provider}, name);
    return repeat->size
               ? berth_context_load_bytes(&reference, name, name + strlen(name) + 1, repeat->size)
               : berth_context_load(&reference, name);
}

static bool can_restore(const struct batch *batch) {
    for (size_t i = 0; i < batch->fresh.count; i++) {
        const struct module *module = batch->fresh.items[i];
        if (!module->pristine)
            return false;
    }
    return true;
}

/* The latest batch up to which nothing needs linking again. */
static struct batch *last_restorable_batch(struct batch *last) {
    struct batch *result = last;
    for (struct batch *batch = last; batch; batch = batch->previous)
        if (!can_restore(batch))
            result = batch->previous;
    return result;
}

static berth_status relink(const struct context *context, struct batch *batch) {
    struct link_job job = {.fresh = batch->fresh,
                           .heads = batch->heads,
                           .in_executable = batch->in_executable,
                           .lazy = batch->lazy,
                           .cache = !(context->runtime->flags & BERTH_RUNTIME_NO_CACHE)};
    for (size_t i = 0; i < job.fresh.count; i++)
        object_loading_again(((struct module *)job.fresh.items[i])->object);
    berth_status status =
        link_job_fill_scope(&job) ? link_modules(&job, &batch->set) : fail_memory();
    list_free(&job.scope);
    for (size_t i = 0; i < job.fresh.count; i++) {
        struct module *module = job.fresh.items[i];
        object_loaded(module->object);
        if (!status && module_is_restorable(module))
            module_save_pristine(module);
    }
    return status;
}

/* Oldest first, as they were loaded. */
static berth_status renew(const struct context *context, struct batch *batch) {
    berth_status status = batch->previous ? renew(context, batch->previous) : BERTH_OK;
    if (status || !batch->fresh.count)
        return status;
    if (!batch->set)
        return relink(context, batch);
    for (size_t i = 0; i < batch->fresh.count; i++)
        module_restore_pristine(batch->fresh.items[i]);
    return BERTH_OK;
}

static void forget_use(struct context *context) {
    context_close_children(context);
    services_free(context);
    context_release_providers(context, false);
    lock();
    FOR_EACH_MODULE (module, context)
        if (module->stage == MODULE_READY)
            module->stage = MODULE_LINKED;
    context->global_scope.count = 0;
    context->executable = NULL;
    context->has_run = false;
    context->options_begun = false;
    context->shutdown_signal = 0;
    unlock();
}

static berth_status start_over(struct context *context, struct list *repeats) {
    services_withdraw(context);
    if (!context_wind_down(context))
        return BERTH_HELD;
    struct batch *last = last_kept_batch(context);
    if (!take_repeats(context, last, repeats))
        return fail_memory();
    if (!context_unlink(context, last_restorable_batch(last)))
        return BERTH_HELD;
    context_drop_batches(context, last);
    forget_use(context);
    berth_status status = last ? renew(context, last) : BERTH_OK;
    lock();
    context->sealed = status != BERTH_OK;
    unlock();
    for (size_t i = 0; i < context->host_loads.count && !status; i++)
        status = context_construct(context->host_loads.items[i], host_arguments());
    for (size_t i = 0; i < repeats->count && !status; i++)
        status = repeat_load(context, repeats->items[i]);
    return status;
}

static void end_reset(struct context *context) {
    lock();
    context->busy = context->resetting = false;
    lock_notify();
    unlock();
}

berth_status berth_context_reset(berth_context *reference) {
    berth_status status = context_admit(reference);
    if (status)
        return status;
    struct context *context = reference->context;
    lock();
    context->calls--;
    bool claimed = context->state == BERTH_STATE_OPEN && context_claim_locked(context);
    context->resetting |= claimed;
    unlock();
    if (!claimed)
        return context_fail_held(context);
    if (context_is_obstructed(context)) {
        end_reset(context);
        return context_fail_held(context);
    }
    struct list repeats = {0};
    status = start_over(context, &repeats);
    list_free_with_items(&repeats);
    if (status)
        context_request_unload(context);
    end_reset(context);
    if (status != BERTH_HELD)
        return status;
    context_fail_held(context);
    return fail(BERTH_CLOSED, "the reset became an unload: %s", berth_error());
}
