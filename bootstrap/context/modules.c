#include "modules.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/text.h"
#include "config.h"
#include "context.h"
#include "holds.h"
#include "image/image.h"
#include "image/link.h"
#include "image/module.h"
#include "image/set_cache.h"
#include "object/object.h"
#include "resource.h"

#include <alloca.h>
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
    char *absolute = strchr(name, '/') ? config_absolute_path(NULL, name) : NULL;
    struct module *found = absolute ? context_find_module(context, absolute) : NULL;
    FOR_EACH_MODULE (module, context) {
        const struct object *object = module_real(module)->object;
        if (found || !object || module->stage == MODULE_FAILED)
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
    return context_module_at(context, address) != NULL;
}

/* An importer is among the holds, so most callers need no search. */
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
    batch->after = context->modules.last;
    context->modules.batches = batch;
    for (size_t i = 0; i < modules->count; i++) {
        struct module *module = modules->items[i];
        *(context->modules.last ? &context->modules.last->next : &context->modules.first) = module;
        context->modules.last = module;
        context->modules.traits |= module->image ? module->image->traits : 0;
    }
    resources_use_for_traits(context);
    context->modules.count += modules->count;
    context->modules.generation++;
}

bool context_unlink(struct context *context, const struct batch *kept) {
    for (struct batch *batch = context->modules.batches; batch != kept; batch = batch->previous) {
        if (!batch->set)
            continue;
        image_set_close(batch->set);
        const struct image *survivor = image_set_survivor(batch->set);
        if (survivor) {
            context_set_obstacle(
                context, 0,
                text_format("the dynamic linker keeps %s: code outside the context has opened it "
                            "or bound to it",
                            survivor->module ? module_path(survivor->module) : "a module"));
            return false;
        }
        for (size_t i = 0; i < batch->job.fresh.count; i++)
            ((struct module *)batch->job.fresh.items[i])->image = NULL;
        image_set_release(batch->set);
        batch->set = NULL;
    }
    return true;
}

void batch_free(struct batch *batch) {
    list_free(&batch->job.fresh);
    list_free(&batch->job.heads);
    free(batch);
}

static void drop_last_batch(struct context *context) {
    lock();
    struct batch *batch = context->modules.batches;
    struct module *module =
        atomic_exchange(batch->after ? &batch->after->next : &context->modules.first, NULL);
    context->modules.batches = batch->previous;
    context->modules.last = batch->after;
    context->modules.generation++;
    for (const struct module *each = module; each; each = each->next)
        context->modules.count--;
    unlock();
    for (struct module *next = NULL; module; module = next) {
        next = module->next;
        module_free(module);
    }
    batch_free(batch);
}

void context_drop_batches(struct context *context, const struct batch *kept) {
    while (context->modules.batches != kept)
        drop_last_batch(context);
}

void context_renew_modules(struct context *context) {
    lock();
    FOR_EACH_MODULE (module, context)
        if (module->stage == MODULE_READY)
            module->stage = MODULE_LINKED;
    context->modules.global_scope.count = 0;
    context->modules.executable = NULL;
    unlock();
}
