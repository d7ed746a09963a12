#include "construction.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/paths.h"
#include "context.h"
#include "frame.h"
#include "image/initializers.h"
#include "image/module.h"

#include <alloca.h>
#include <pthread.h>
#include <stdatomic.h>

static bool awaits_construction(const struct context *context, const struct module *module) {
    return module->context == context && module->sharing == BERTH_MODULE_PRIVATE &&
           module->stage != MODULE_READY;
}

/* `seen` breaks cycles. Both lists have room for the whole closure. */
static void add_in_order(struct list *order, struct list *seen, struct module *module) {
    list_push(seen, module);
    for (size_t i = 0; i < module->needed_count; i++)
        if (awaits_construction(module->context, module->needed[i]) &&
            !list_has(seen, module->needed[i]))
            add_in_order(order, seen, module->needed[i]);
    list_push(order, module);
}

/* As glibc has it: dependencies first, and otherwise against the order of loading. */
static void construction_order(struct module *root, struct list *order, struct list *waiting,
                               struct list *seen) {
    list_push(waiting, root);
    for (size_t next = 0; next < waiting->count; next++) {
        const struct module *module = waiting->items[next];
        for (size_t i = 0; i < module->needed_count; i++)
            if (awaits_construction(root->context, module->needed[i]))
                list_push_once(waiting, module->needed[i]);
    }
    list_push(seen, root);
    for (size_t i = waiting->count; i--;)
        if (i == 0 || !list_has(seen, waiting->items[i]))
            add_in_order(order, seen, waiting->items[i]);
}

struct construction {
    struct module *module;
    struct arguments arguments;
};

static void run_constructors(void *argument) {
    const struct construction *construction = argument;
    module_run_constructors(construction->module, construction->arguments);
}

struct waiter {
    pthread_t thread;
    const struct module *module;
    LIST_ENTRY(waiter) link;
};

/* Not if its constructor is the calling thread, or waits for that, as when two constructors open
 * each other's module. */
static bool is_worth_waiting_for_locked(const struct module *module) {
    const struct waiter *waiter = NULL;
    if (module->stage != MODULE_CONSTRUCTING || pthread_equal(module->constructor, pthread_self()))
        return false;
    LIST_FOREACH (waiter, &module->context->construction.waiters, link)
        if (pthread_equal(waiter->thread, module->constructor))
            return waiter->module->stage != MODULE_CONSTRUCTING ||
                   is_worth_waiting_for_locked(waiter->module);
    return true;
}

/* Waits for another thread that is at it. Gives the stage in which it found the module. */
static enum module_stage claim(struct module *module) {
    struct waiter waiter = {.thread = pthread_self(), .module = module};
    lock();
    while (is_worth_waiting_for_locked(module)) {
        LIST_INSERT_HEAD(&module->context->construction.waiters, &waiter, link);
        lock_wait();
        LIST_REMOVE(&waiter, link);
    }
    enum module_stage stage = module->stage;
    if (stage == MODULE_LINKED) {
        module->stage = MODULE_CONSTRUCTING;
        module->constructor = pthread_self();
    }
    unlock();
    return stage;
}

static berth_status construct(struct module *module, struct arguments arguments) {
    enum module_stage stage = claim(module);
    if (stage == MODULE_FAILED)
        return fail(BERTH_BAD_MODULE, "the constructors of %s did not finish", module_path(module));
    if (stage != MODULE_LINKED)
        return BERTH_OK;
    struct context *context = module->context;
    bool returned = guarded(context, run_constructors, &(struct construction){module, arguments});
    lock();
    module->stage = returned ? MODULE_READY : MODULE_FAILED;
    if (returned) {
        module->constructed_before = context->construction.latest;
        context->construction.latest = module;
    }
    lock_notify();
    unlock();
    return returned ? BERTH_OK
                    : fail(BERTH_EXITED, "a constructor of %s called exit(%d)",
                           path_for_people(module_path(module)), last_ending().code);
}

/* Code that has begun to run may have left anything behind, so the modules stay mapped until the
 * context goes; but no name finds them any more. */
static void abandon(struct module *module) {
    enum module_stage linked = MODULE_LINKED;
    atomic_compare_exchange_strong(&module->stage, &linked, MODULE_FAILED);
}

berth_status context_construct(struct module *root, struct arguments arguments) {
    if (!awaits_construction(root->context, root))
        return BERTH_OK;
    /* The load is committed, so nothing may fail now: the lists are on the stack. */
    lock();
    size_t room = root->context->modules.count + 1;
    unlock();
    void **space = alloca(3 * room * sizeof *space);
    struct list order = {.items = space, .capacity = room};
    construction_order(root, &order, &(struct list){.items = space + room, .capacity = room},
                       &(struct list){.items = space + 2 * room, .capacity = room});
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < order.count; i++)
        if (status == BERTH_OK)
            status = construct(order.items[i], arguments);
        else
            abandon(order.items[i]);
    return status;
}

static void run_destructors(void *module) {
    module_run_destructors(module);
    module_free_runtime(module);
}

void context_run_destructors(struct context *context) {
    for (;;) {
        lock();
        struct module *module = context->construction.latest;
        context->construction.latest = module ? module->constructed_before : NULL;
        unlock();
        if (!module)
            return;
        guarded(context, run_destructors, module);
    }
}

void context_skip_destructors(struct context *context) {
    lock();
    context->construction.latest = NULL;
    unlock();
}

bool module_is_usable(const struct module *module) {
    enum module_stage stage = module->stage;
    return module->sharing == BERTH_MODULE_SHARED || stage == MODULE_READY ||
           (stage == MODULE_CONSTRUCTING && pthread_equal(module->constructor, pthread_self()));
}

void construction_forget_waiters(struct context *context) {
    LIST_INIT(&context->construction.waiters);
}
