/* Lays out the resources' states, and takes one step for each resource that a context uses. A
 * resource's row in the table is its bit in `resources_used`, which is why there are at most 64. */
#include "resource.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "context.h"
#include "image/module.h"
#include "modules.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static struct {
    const struct resource *const *rows;
    size_t count;
    size_t sizes[2]; /* see resources_size */
    uint64_t contained;
} table;

static size_t place_states(bool is_contained) {
    size_t offset = 0;
    for (size_t i = 0; i < table.count; i++) {
        struct resource_slot *slot = table.rows[i]->slot;
        if (table.rows[i]->is_contained != is_contained)
            continue;
        slot->bit = (uint64_t)1 << i;
        slot->offset = offset;
        table.contained |= is_contained ? slot->bit : 0;
        offset += (slot->size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
    }
    return offset;
}

void resources_install(const struct resource *const *rows, size_t count) {
    assert(count <= 64);
    table.rows = rows;
    table.count = count;
    table.sizes[false] = place_states(false);
    table.sizes[true] = place_states(true);
    for (size_t i = 0; i < count; i++)
        if (rows[i]->prepare)
            rows[i]->prepare();
}

size_t resources_size(bool is_contained) {
    return table.sizes[is_contained];
}

void resources_begin_contained(struct context *context) {
    context->resources_used |= table.contained;
}

/* The next resource that the context uses, or the first for NULL. A step may start using more. */
static const struct resource *next_used(const struct context *context,
                                        const struct resource *previous) {
    uint64_t later =
        context->resources_used & (previous ? -(previous->slot->bit << 1) : UINT64_MAX);
    return later ? table.rows[__builtin_ctzll(later)] : NULL;
}

/* `member` is the step's offset in struct resource. */
static void take_step(struct context *context, size_t member) {
    for (const struct resource *each = NULL; (each = next_used(context, each));) {
        resource_step *step = *(resource_step *const *)((const char *)each + member);
        if (step)
            step(context);
    }
}

berth_status resources_linked(struct context *context, const struct batch *batch) {
    berth_status status = BERTH_OK;
    unsigned traits = 0;
    for (size_t i = 0; i < batch->job.fresh.count; i++)
        traits |= ((const struct module *)batch->job.fresh.items[i])->image->traits;
    for (size_t i = 0; traits && i < table.count; i++)
        if (table.rows[i]->traits & traits)
            resource_use(context, table.rows[i]);
    for (const struct resource *each = NULL; !status && (each = next_used(context, each));)
        status = each->linked ? each->linked(context, batch) : BERTH_OK;
    return status;
}

void resources_unlinking(struct context *context, const struct module *module) {
    for (const struct resource *each = NULL; (each = next_used(context, each));)
        if (each->unlinking)
            each->unlinking(context, module);
}

void resources_withdraw(struct context *context) {
    take_step(context, offsetof(struct resource, withdraw));
}

static bool all_agree(struct context *context, size_t member) {
    for (const struct resource *each = NULL; (each = next_used(context, each));) {
        bool (*step)(struct context *) =
            *(bool (*const *)(struct context *))((const char *)each + member);
        if (step && !step(context))
            return false;
    }
    return true;
}

bool resources_let_go(struct context *context) {
    return all_agree(context, offsetof(struct resource, let_go));
}

bool resources_end_threads(struct context *context) {
    return all_agree(context, offsetof(struct resource, end_threads));
}

void resources_quiet(struct context *context) {
    take_step(context, offsetof(struct resource, quiet));
}

void resources_destroy(struct context *context) {
    take_step(context, offsetof(struct resource, destroy));
}

void resources_undo(struct context *context) {
    take_step(context, offsetof(struct resource, undo));
}

/* The context stops using the resource before its state is freed. Another thread may fork at any
 * moment, and the child takes `after_fork` for each resource that is in use. */
static void free_state(struct context *context, const struct resource *resource) {
    context->resources_used &= ~resource->slot->bit;
    if (resource->free)
        resource->free(context);
}

void resources_free(struct context *context) {
    for (const struct resource *each = NULL; (each = next_used(context, each));)
        free_state(context, each);
}

void resources_end_contained(struct context *context) {
    for (const struct resource *each = NULL; (each = next_used(context, each));)
        if (each->is_contained && each->undo)
            each->undo(context);
    for (const struct resource *each = NULL; (each = next_used(context, each));)
        if (each->is_contained)
            free_state(context, each);
    memset(context->contained_states, 0, table.sizes[true]);
}

static void reset(struct context *context, const struct resource *resource) {
    if (resource->reset) {
        resource->reset(context);
        return;
    }
    free_state(context, resource);
    lock();
    memset(resource_state(context, resource), 0, resource->slot->size);
    unlock();
    resource_use(context, resource);
}

void resources_reset(struct context *context) {
    for (const struct resource *each = NULL; (each = next_used(context, each));)
        reset(context, each);
}

static size_t row_of(const struct resource *resource) {
    return (size_t)__builtin_ctzll(resource->slot->bit);
}

berth_status save_bytes(void **saved, const void *bytes, size_t size) {
    if (!(*saved = malloc(size)))
        return fail_memory();
    memcpy(*saved, bytes, size);
    return BERTH_OK;
}

berth_status resources_save(struct context *context, struct saved_resources *saved) {
    berth_status status = BERTH_OK;
    for (const struct resource *each = NULL; (each = next_used(context, each));)
        if (each->no_checkpoint && !(each->is_idle && each->is_idle(context)))
            return fail(BERTH_INVALID, "it has %s", each->no_checkpoint);
    for (const struct resource *each = NULL; !status && (each = next_used(context, each));)
        status = each->save ? each->save(context, &saved->states[row_of(each)]) : BERTH_OK;
    saved->used = context->resources_used;
    return status;
}

void resources_resume(struct context *context, const struct saved_resources *saved) {
    for (const struct resource *each = NULL; (each = next_used(context, each));)
        if (each->resume)
            each->resume(context, saved->states[row_of(each)]);
}

/* Undoes one resource as a reset would, for a restore. */
static void take_back(struct context *context, const struct resource *resource) {
    resource_step *const steps[] = {resource->withdraw, resource->quiet, resource->undo};
    for (size_t i = 0; i < COUNT(steps); i++)
        if (steps[i])
            steps[i](context);
    reset(context, resource);
}

berth_status resources_restore(struct context *context, const struct saved_resources *saved) {
    berth_status status = BERTH_OK;
    for (const struct resource *each = NULL; !status && (each = next_used(context, each));) {
        bool was_used = saved->used & each->slot->bit;
        if (was_used && each->restore)
            status = each->restore(context, saved->states[row_of(each)]);
        else if (!was_used || each->no_checkpoint)
            take_back(context, each);
        /* A resource with a `reset` of its own may have kept something, so it stays in use. */
        if (!was_used && !each->reset)
            context->resources_used &= ~each->slot->bit;
    }
    return status;
}

void resources_discard(struct context *context, struct saved_resources *saved) {
    for (size_t i = 0; i < table.count; i++)
        if (saved->states[i] && table.rows[i]->discard)
            table.rows[i]->discard(context, saved->states[i]);
        else
            free(saved->states[i]);
}

void resources_after_jump(struct context *context) {
    take_step(context, offsetof(struct resource, after_jump));
}

void resources_after_fork(struct context *context) {
    take_step(context, offsetof(struct resource, after_fork));
}

void resource_keep_state(struct context *context) {
    (void)context;
}
