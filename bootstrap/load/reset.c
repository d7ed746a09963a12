/* A reset is the first half of an unload, after which the host's modules are made new and
 * constructed again. The first reset links them again and saves their writable data, so contexts
 * that are never reset pay nothing. Later ones only copy that data back, unless the context is
 * contained or a module is not restorable. */
#include "reset.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "context/context.h"
#include "context/hold_report.h"
#include "context/imports.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/unload.h"
#include "driver.h"
#include "float_state.h"
#include "glibc/shelter.h"
#include "image/link.h"
#include "image/link_errors.h"
#include "image/module.h"
#include "image/pristine.h"
#include "object/cache.h"
#include "object/object.h"
#include "resolve/plan.h"

#include <stdlib.h>
#include <string.h>

/* The latest batch up to which all are the host's. What a run or dlopen added goes, and with it
 * all that came later and so may be bound to it. */
static struct batch *last_kept_batch(const struct context *context) {
    struct batch *result = context->modules.batches;
    for (struct batch *batch = context->modules.batches; batch; batch = batch->previous)
        if (!list_has(&context->modules.host_loads, batch->first))
            result = batch->previous;
    return result;
}

static bool is_kept(const struct context *context, const struct batch *last,
                    const struct module *wanted) {
    const struct batch *next = context->modules.batches;
    while (next != last && next->previous != last)
        next = next->previous;
    const struct module *module = next == last ? NULL : next->first;
    while (module && module != wanted)
        module = module->next;
    return !module;
}

/* One of the host's loads that has to be made anew. */
struct repeat {
    struct context *provider; /* of an import; the context still holds it */
    uint32_t flags;
    size_t size; /* of the bytes that follow the name; 0 for a file */
    char name[];
};

static struct repeat *repeat_of(const struct module *module) {
    const struct object *object = module->object;
    const char *name = module->target ? module->target->name : module->name;
    size_t size = object && object->from_bytes ? object->size : 0;
    struct repeat *repeat = malloc(sizeof *repeat + strlen(name) + 1 + size);
    if (!repeat)
        return NULL;
    *repeat =
        (struct repeat){module->target ? module->target->context : NULL, module->load_flags, size};
    char *bytes = stpcpy(repeat->name, name) + 1;
    if (size)
        memcpy(bytes, object->bytes, size);
    return repeat;
}

/* Moves the host's loads, from the first that is not kept, to `repeats`. */
static bool take_repeats(struct context *context, const struct batch *last, struct list *repeats) {
    struct list *loads = &context->modules.host_loads;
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
    const char *name = repeat->name;
    if (repeat->provider)
        return context_import(context, repeat->provider, name);
    const char *bytes = repeat->size ? name + strlen(name) + 1 : NULL;
    return driver_load_for_host(
        context, (struct load_options){.name = name, .bytes = bytes, .size = repeat->size},
        repeat->flags);
}

static bool can_restore(const struct batch *batch) {
    for (size_t i = 0; i < batch->job.fresh.count; i++) {
        const struct module *module = batch->job.fresh.items[i];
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

static berth_status relink(void *argument) {
    struct batch *batch = argument;
    const struct list *fresh = &batch->job.fresh;
    struct link_failure failure = {0};
    for (size_t i = 0; i < fresh->count; i++)
        object_loading_again(((struct module *)fresh->items[i])->object);
    berth_status status = link_modules(&batch->job, &batch->set, &failure);
    free(failure.words);
    struct context *context = batch->first->context;
    status = status ? status : resources_linked(context, batch);
    for (size_t i = 0; i < fresh->count; i++) {
        struct module *module = fresh->items[i];
        object_loaded(module->object);
        if (!status && !context->containment && module_is_restorable(module))
            module_save_pristine(module);
    }
    return status;
}

static berth_status renew_one(struct batch *batch) {
    if (!batch->job.fresh.count)
        return BERTH_OK;
    if (!batch->set)
        return call_sheltered(relink, batch);
    for (size_t i = 0; i < batch->job.fresh.count; i++)
        module_restore_pristine(batch->job.fresh.items[i]);
    return BERTH_OK;
}

/* Makes this batch and all earlier ones new, the oldest first, as they were loaded. */
static berth_status renew(struct batch *batch) {
    berth_status status = BERTH_OK;
    for (batch->later = NULL; batch->previous; batch = batch->previous)
        batch->previous->later = batch;
    for (; batch && !status; batch = batch->later)
        status = renew_one(batch);
    return status;
}

static berth_status renew_global_scope(struct context *context) {
    bool whole = true;
    lock();
    for (size_t i = 0; i < context->modules.host_loads.count; i++) {
        struct module *module = context->modules.host_loads.items[i];
        whole &= !(module->load_flags & BERTH_LOAD_GLOBAL) ||
                 module_add_closure(&context->modules.global_scope, module);
    }
    unlock();
    return whole ? BERTH_OK : fail_memory();
}

static berth_status start_over(struct context *context, struct list *repeats) {
    resources_withdraw(context);
    if (!context_wind_down(context))
        return BERTH_HELD;
    struct batch *last = last_kept_batch(context);
    if (!take_repeats(context, last, repeats))
        return fail_memory();
    if (!context_unlink(context, last_restorable_batch(last)))
        return BERTH_HELD;
    context_drop_batches(context, last);
    resources_reset(context);
    context_release_providers(context);
    context_renew_modules(context);
    context->life.stop = NOT_STOPPED;
    berth_status status = context->containment ? context->containment->renew(context) : BERTH_OK;
    if (!status && last)
        status = renew(last);
    status = status ? status : renew_global_scope(context);
    lock();
    context->life.sealed = status != BERTH_OK;
    unlock();
    for (size_t i = 0; i < context->modules.host_loads.count && !status; i++)
        status = driver_construct(context->modules.host_loads.items[i]);
    for (size_t i = 0; i < repeats->count && !status; i++)
        status = repeat_load(context, repeats->items[i]);
    return status;
}

static void end_reset(struct context *context) {
    lock();
    context->life.busy = context->life.resetting = false;
    lock_notify();
    unlock();
}

static berth_status reset(struct context *context) {
    berth_status status = context_admit_code(context);
    if (status)
        return status;
    lock();
    /* The admission has waited for any other reset. Its count is given back, since it would hold
     * the context against the claim. */
    context->life.calls--;
    bool claimed = context->life.state == BERTH_STATE_OPEN && context_claim_locked(context);
    context->life.resetting |= claimed;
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

berth_status context_reset(struct context *context) {
    struct float_state hosts = float_state_current();
    int cancellation = cancellation_off();
    berth_status status = reset(context);
    context_announce_if_due(context);
    cancellation_restore(cancellation);
    float_state_restore(hosts);
    return status;
}
