/* Counts down a module's dlopens, and then collects: it marks all that an open or pinned module
 * needs or uses, and closes the rest. A batch whose modules are all closed is unmapped, unless
 * something may still point into it. */
#include "closing.h"

#include "base/list.h"
#include "base/lock.h"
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

#include <pthread.h>
#include <unistd.h>

/* A thread that is closing a context's modules. As in glibc there is one at a time, since a second
 * would destroy the dependencies of a module whose destructors are still running. */
struct closer {
    struct context *context;
    pthread_t thread;
    bool has_work; /* a count has fallen to zero since it last looked */
    struct closer *next;
};

static struct closer *closers;
static pid_t closers_process; /* a forked child does not have its parent's threads */

static bool has_pending_destructor_locked(const struct module *module) {
    const struct hold *hold = NULL;
    LIST_FOREACH (hold, &module->context->holds.list, link)
        if (hold->module == module)
            return true;
    return false;
}

/* Whether the module stays open even if no other uses it. As in glibc, that includes one with
 * NODELETE, or with a thread_local still to destroy. One that holds the instance of a unique symbol
 * was pinned when it was loaded. */
static bool is_root_locked(const struct module *module) {
    const struct elf *elf = module->object ? module_elf(module) : NULL;
    return module->opens || module->pinned || module->target || module->stage == MODULE_FAILED ||
           (elf &&
            ((elf_tag(elf, DT_FLAGS_1) & DF_1_NODELETE) || has_pending_destructor_locked(module)));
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

/* Drops the links that would lead a lookup to a closed module, or a walk to a freed one. */
static void forget_closed(struct module *module) {
    if (module->stage == MODULE_CLOSED)
        list_free(&module->uses);
    while (module->requester && module->requester->stage == MODULE_CLOSED)
        module->requester = module->requester->requester;
    if (module->group && module->group->stage == MODULE_CLOSED)
        module->group = module;
}

/* Closes what no root needs or uses. If memory runs out before that is known, it closes nothing. */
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
    FOR_EACH_MODULE (module, context)
        if (module->stage != MODULE_CLOSED)
            forget_closed(module);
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

/* Retires the batches that can be unmapped. It leaves those of a sealed context, since the unload
 * or reset that is under way unmaps them anyway. */
static void retire_closed(struct context *context) {
    lock();
    context_reap_holds_locked(context);
    FOR_EACH_MODULE (module, context)
        forget_closed(module);
    for (struct batch *batch = context->modules.batches, *earlier; batch && !context->life.sealed;
         batch = earlier) {
        earlier = batch->previous;
        if (!batch->saves && can_go_locked(context, batch))
            context_retire_batch_locked(context, batch);
    }
    unlock();
}

/* The context's closer, or NULL. In a forked child it first empties the list. */
static struct closer *closer_of_locked(const struct context *context) {
    pid_t process = getpid();
    struct closer *closer = closers = closers_process == process ? closers : NULL;
    closers_process = process;
    while (closer && closer->context != context)
        closer = closer->next;
    return closer;
}

/* A thread in a constructor or a destructor must not wait, since the closer may wait for it. */
static bool may_wait_locked(const struct context *context) {
    for (const struct closer *closer = closers; closer; closer = closer->next)
        if (pthread_equal(closer->thread, pthread_self()))
            return false;
    FOR_EACH_MODULE (module, context)
        if (module->stage == MODULE_CONSTRUCTING &&
            pthread_equal(module->constructor, pthread_self()))
            return false;
    return true;
}

/* Makes the calling thread the context's closer. False if it has left the work to another. */
static bool take_turn_locked(struct closer *own) {
    struct closer *other = NULL;
    while ((other = closer_of_locked(own->context)) && may_wait_locked(own->context))
        lock_wait();
    if (other) {
        other->has_work = true;
        return false;
    }
    own->next = closers;
    closers = own;
    return true;
}

/* In a child that a destructor has forked, the closer may be off the list already. */
static void end_turn_locked(const struct closer *own) {
    struct closer **link = &closers;
    while (*link && *link != own)
        link = &(*link)->next;
    if (*link)
        *link = own->next;
    lock_notify();
}

static void close_in_turn(struct closer *own) {
    for (bool goes_on = true; goes_on;) {
        call_sheltered(close_unused, own->context);
        context_destroy_closed(own->context);
        retire_closed(own->context);
        context_free_retired(own->context);
        lock();
        goes_on = own->has_work;
        own->has_work = false;
        if (!goes_on)
            end_turn_locked(own);
        unlock();
    }
}

bool module_close(struct module *module) {
    struct closer own = {module->context, pthread_self()};
    if (!context_enter(own.context))
        return true;
    int cancellation = cancellation_off();
    lock();
    bool is_open = module->opens || module->pinned;
    bool is_last = module->opens && --module->opens == 0 && !module->pinned;
    bool has_turn = is_last && take_turn_locked(&own);
    unlock();
    if (has_turn)
        close_in_turn(&own);
    cancellation_restore(cancellation);
    context_leave(own.context);
    return is_open;
}

/* Another thread may have closed `used` since the lookup found it, and it may then be freed. */
void module_note_use(struct module *user, struct module *used) {
    if (user == used || used->pinned)
        return;
    lock();
    if (used->stage != MODULE_CLOSED && !list_push_once(&user->uses, used))
        used->pinned = true;
    unlock();
}
