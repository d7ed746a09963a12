/* Keeps a context's modules in one list, in the order of loading, in which each batch is a stretch.
 * The list changes under the lock, but may be read without it. So a batch that dlclose has closed
 * is first retired, and freed only when there are no readers. */
#include "modules.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/text.h"
#include "context.h"
#include "holds.h"
#include "image/image.h"
#include "image/link.h"
#include "image/module.h"
#include "image/set_cache.h"
#include "object/object.h"
#include "resource.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct module *context_find_module(const struct context *context, const char *name) {
    FOR_EACH_MODULE (module, context)
        if (module_answers_to(module, name))
            return module;
    return NULL;
}

static struct module *find_by_file(const struct context *context, const char *name) {
    char *absolute = strchr(name, '/') ? context_absolute_path(context->opener, name) : NULL;
    struct module *found = absolute ? context_find_module(context, absolute) : NULL;
    FOR_EACH_MODULE (module, context) {
        const struct object *object = module_real(module)->object;
        if (found || !object || !module_is_findable(module))
            continue;
        if (absolute ? strcmp(object->path, absolute) == 0 || !strcmp(object->real_path, absolute)
                     : strcmp(basename(object->path), name) == 0)
            found = module;
    }
    free(absolute);
    return found;
}

berth_status context_require_module(const struct context *context, const char *name,
                                    struct module **out) {
    if ((*out = context_find_module(context, name)) || (*out = find_by_file(context, name)))
        return BERTH_OK;
    return fail(BERTH_NOT_FOUND, "the context has no module %s", name);
}

struct module *context_module_at(const struct context *context, uintptr_t address) {
    FOR_EACH_MODULE (module, context)
        if (module_contains(module, address))
            return module;
    return NULL;
}

bool context_contains(const struct context *context, uintptr_t address) {
    if (context->libc && address - context->libc->base < context->libc_size)
        return true;
    modules_begin_reading(context);
    bool contains = context_module_at(context, address) != NULL;
    modules_end_reading(context);
    return contains;
}

/* An importer holds the caller's context, so a context without holds needs no search. */
struct context *context_answering_for(const struct module *caller, any_function function) {
    struct context *owner = NULL;
    if (context_contains(caller->context, (uintptr_t)function))
        return caller->context;
    lock();
    if (!LIST_EMPTY(&caller->context->holds.list))
        TAILQ_FOREACH (owner, all_contexts(), in_process)
            if ((!owner->life.sealed || context_has_insider_locked(owner)) &&
                context_contains(owner, (uintptr_t)function))
                break;
    unlock();
    return owner ? owner : caller->context;
}

void context_add_batch_locked(struct context *context, struct batch *batch,
                              const struct list *modules) {
    batch->previous = context->modules.batches;
    batch->first = modules->items[0];
    batch->last = modules->items[modules->count - 1];
    context->modules.batches = batch;
    for (size_t i = 0; i < modules->count; i++) {
        struct module *module = modules->items[i];
        *(context->modules.last ? &context->modules.last->next : &context->modules.first) = module;
        context->modules.last = module;
        context->modules.traits |= module->image ? module->image->traits : 0;
    }
    context->modules.count += modules->count;
    context->modules.generation++;
}

void batch_close(struct context *context, struct batch *batch) {
    for (size_t i = 0; batch->set && batch->set->handle && i < batch->job.fresh.count; i++)
        resources_unlinking(context, batch->job.fresh.items[i]);
    if (batch->set)
        image_set_close(batch->set);
}

/* False if one of its modules stays, which is then the context's obstacle. */
static bool unlink_batch(struct context *context, struct batch *batch) {
    if (!batch->set)
        return true;
    batch_close(context, batch);
    const struct image *survivor = image_set_survivor(batch->set);
    if (survivor) {
        context_set_obstacle(
            context, 0,
            text_format("the dynamic linker keeps %s: code outside the context has opened it or "
                        "bound to it",
                        survivor->module ? module_path(survivor->module) : "a module"));
        return false;
    }
    for (size_t i = 0; i < batch->job.fresh.count; i++)
        ((struct module *)batch->job.fresh.items[i])->image = NULL;
    image_set_release(batch->set);
    batch->set = NULL;
    return true;
}

/* glibc keeps a batch mapped for as long as a later one has it in its scope. A retired batch may be
 * earlier or later than a listed one, so if there are any, all are closed before any is checked. */
bool context_unlink(struct context *context, const struct batch *kept) {
    bool is_gone = true;
    for (struct batch *batch = context->modules.batches; context->modules.retired && batch != kept;
         batch = batch->previous)
        batch_close(context, batch);
    for (struct batch *batch = context->modules.retired; batch; batch = batch->previous)
        batch_close(context, batch);
    for (struct batch *batch = context->modules.retired; is_gone && batch; batch = batch->previous)
        is_gone = unlink_batch(context, batch);
    for (struct batch *batch = context->modules.batches; is_gone && batch != kept;
         batch = batch->previous)
        is_gone = unlink_batch(context, batch);
    return is_gone;
}

void batch_free(struct batch *batch) {
    list_free(&batch->job.fresh);
    list_free(&batch->job.scope);
    list_free(&batch->job.unique_owners);
    free(batch);
}

/* The batch's last module keeps its `next`, so that a reader that is inside the batch can go on. */
static void take_off_list_locked(struct context *context, struct batch *batch) {
    struct context_modules *modules = &context->modules;
    struct module *before = batch->previous ? batch->previous->last : NULL;
    struct batch **link = &modules->batches;
    while (*link != batch)
        link = &(*link)->previous;
    *link = batch->previous;
    *(before ? &before->next : &modules->first) = batch->last->next;
    modules->last = modules->last == batch->last ? before : modules->last;
    for (const struct module *each = batch->first; each != batch->last->next; each = each->next)
        modules->count--;
    modules->generation++;
}

static void free_with_modules(struct batch *batch) {
    for (struct module *module = batch->first, *next = NULL; module; module = next) {
        next = module == batch->last ? NULL : module->next;
        module_free(module);
    }
    batch_free(batch);
}

void context_retire_batch_locked(struct context *context, struct batch *batch) {
    take_off_list_locked(context, batch);
    context_retire_unlisted_locked(context, batch);
}

void context_retire_unlisted_locked(struct context *context, struct batch *batch) {
    struct batch **end = &context->modules.retired;
    while (*end)
        end = &(*end)->previous;
    batch->previous = NULL;
    *end = batch;
}

/* If the dynamic linker keeps a batch, that and those after it stay retired, to be tried again
 * later or at the unload. */
void context_free_retired(struct context *context) {
    for (;;) {
        lock();
        struct batch *batch = context->modules.readers ? NULL : context->modules.retired;
        if (batch)
            context->modules.retired = batch->previous;
        unlock();
        if (!batch)
            return;
        if (!unlink_batch(context, batch)) {
            lock();
            batch->previous = context->modules.retired;
            context->modules.retired = batch;
            unlock();
            return;
        }
        free_with_modules(batch);
    }
}

void context_drop_batches(struct context *context, const struct batch *kept) {
    for (struct batch *batch; (batch = context->modules.retired); free_with_modules(batch))
        context->modules.retired = batch->previous;
    for (struct batch *batch; (batch = context->modules.batches) != kept;
         free_with_modules(batch)) {
        lock();
        take_off_list_locked(context, batch);
        unlock();
    }
}

bool context_find_uses_locked(struct context *context) {
    for (const struct batch *batch = context->modules.batches; batch; batch = batch->previous)
        for (size_t i = 0; i < batch->job.fresh.count; i++)
            if (!module_find_uses(batch->job.fresh.items[i], &batch->job.scope))
                return false;
    return true;
}

void context_renew_modules(struct context *context) {
    lock();
    FOR_EACH_MODULE (module, context)
        if (module->stage == MODULE_READY)
            module->stage = MODULE_LINKED;
    FOR_EACH_MODULE (module, context)
        module->opens = 0;
    context->modules.in_place = false;
    context->construction.program_mark = 0;
    context->modules.global_scope.count = 0;
    context->modules.executable = NULL;
    unlock();
}
