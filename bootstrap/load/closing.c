#include "closing.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "context/construction.h"
#include "context/context.h"
#include "context/exit_handlers.h"
#include "context/holds.h"
#include "context/modules.h"
#include "elf/file.h"
#include "glibc/shelter.h"
#include "image/hook.h"
#include "image/image.h"
#include "image/module.h"

static bool has_pending_destructor_locked(const struct module *module) {
    const struct hold *hold = NULL;
    LIST_FOREACH (hold, &module->context->holds.list, link)
        if (hold->module == module)
            return true;
    return false;
}

/* glibc keeps a module that asks for it, has unique symbols, or has a thread_local to destroy. */
static bool is_root_locked(const struct module *module) {
    const struct elf *elf = module->object ? module_elf(module) : NULL;
    return module->opens || module->pinned || module->target || module->stage == MODULE_FAILED ||
           (elf && (elf->has_unique || (elf_tag(elf, DT_FLAGS_1) & DF_1_NODELETE) ||
                    has_pending_destructor_locked(module)));
}

static void mark_from(const struct context *context, struct module *module) {
    if (module->context != context || module->marked)
        return;
    module->marked = true;
    for (size_t i = 0; i < module->needed_count; i++)
        mark_from(context, module->needed[i]);
    for (size_t i = 0; i < module->uses.count; i++)
        mark_from(context, module->uses.items[i]);
}

static void forget_closed(struct module *module) {
    while (module->requester && module->requester->stage == MODULE_CLOSED)
        module->requester = module->requester->requester;
    if (module->group && module->group->stage == MODULE_CLOSED)
        module->group = module;
}

/* Without memory to tell what is in use, all stays open. */
static berth_status close_unused(void *argument) {
    struct context *context = argument;
    lock();
    bool knows_uses = context_find_uses_locked(context);
    FOR_EACH_MODULE (module, context)
        module->marked = !knows_uses || module->stage == MODULE_CLOSED;
    FOR_EACH_MODULE (module, context)
        if (is_root_locked(module))
            mark_from(context, module);
    FOR_EACH_MODULE (module, context)
        if (!module->marked) {
            module->stage = MODULE_CLOSED;
            list_remove(&context->modules.global_scope, module);
            context->modules.generation++;
        }
    unlock();
    return BERTH_OK;
}

static bool is_pointed_into_locked(const struct module *module) {
    const struct hold *hold = NULL;
    if (!module->object)
        return false;
    LIST_FOREACH (hold, &module->context->holds.list, link)
        if (module_contains(module, (uintptr_t)hold->code))
            return true;
    return module->stays_mapped || (module->image->traits & TRAIT_LEAVES_POINTERS) ||
           module->awaits_destructors || exit_handlers_point_into_locked(module);
}

static bool can_go_locked(const struct context *context, const struct batch *batch) {
    for (const struct module *module = batch->first; module != batch->last->next;
         module = module->next) {
        if (module->stage != MODULE_CLOSED || is_pointed_into_locked(module))
            return false;
        for (const struct batch *later = context->modules.batches; later != batch;
             later = later->previous)
            if (list_has(&later->job.scope, module))
                return false;
    }
    return true;
}

/* During an unload or reset, all is about to be unmapped anyway. */
static void retire_closed(struct context *context) {
    lock();
    context_reap_holds_locked(context);
    for (struct batch *batch = context->modules.batches, *earlier; batch && !context->life.sealed;
         batch = earlier) {
        earlier = batch->previous;
        if (!can_go_locked(context, batch))
            continue;
        FOR_EACH_MODULE (module, context)
            forget_closed(module);
        context_retire_batch_locked(context, batch);
    }
    unlock();
}

bool module_close(struct module *module) {
    struct context *context = module->context;
    if (!context_enter(context))
        return true;
    lock();
    bool is_open = module->opens || module->pinned;
    bool is_last = module->opens && --module->opens == 0 && !module->pinned;
    unlock();
    if (is_last) {
        int cancellation = cancellation_off();
        call_sheltered(close_unused, context);
        context_destroy_closed(context);
        retire_closed(context);
        context_free_retired(context);
        cancellation_restore(cancellation);
    }
    context_leave(context);
    return is_open;
}

void module_note_use(struct module *user, struct module *used) {
    if (user != used && !used->pinned && !locked_push_once(&user->uses, used))
        used->pinned = true;
}
