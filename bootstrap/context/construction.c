/* Runs each module's constructors once, in glibc's order, as a guarded call. No lock is held
 * meanwhile, so a thread claims a module through its stage, and other threads wait for it. A
 * constructed module joins a chain, from which its destructors are run later. */
#include "construction.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/paths.h"
#include "base/text.h"
#include "context.h"
#include "destruction_order.h"
#include "exit_handlers.h"
#include "frame.h"
#include "image/initializers.h"
#include "image/module.h"
#include "modules.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static bool awaits_construction(const struct context *context, const struct module *module) {
    return module->context == context && module->sharing == BERTH_MODULE_PRIVATE &&
           module->stage != MODULE_READY && module->stage != MODULE_CLOSED;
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

/* Fills `order` as glibc would: dependencies first, and otherwise the reverse of the order of
 * loading. `waiting` and `seen` are scratch space. */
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
    struct construction *construction = argument;
    construction->arguments.environment = context_environment(construction->module->context);
    if (module_elf(construction->module)->executable)
        construction->module->context->construction.program_mark = exit_handlers_mark();
    module_run_constructors(construction->module, construction->arguments);
}

struct waiter {
    pthread_t thread;
    const struct module *module;
    LIST_ENTRY(waiter) link;
};

/* Whether another thread is constructing the module, and waiting for it would not deadlock. It
 * would if that thread waits for the calling one, as when two constructors open each other's
 * module. */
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

/* Waits for any other thread that is constructing the module, and gives the stage that it then has.
 * If that is MODULE_LINKED, the calling thread has claimed it and must construct it. */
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
        module->constructor = pthread_self();
        module->stage = MODULE_CONSTRUCTING;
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
        module->awaits_destructors = true;
    }
    lock_notify();
    unlock();
    if (returned)
        return BERTH_OK;
    char *what = text_format("a constructor of %s", path_for_people(module_path(module)));
    berth_status status = ending_fail(context, last_ending(), what ? what : "a constructor");
    free(what);
    return status;
}

/* Gives up on a module whose constructors have not begun. Other code of its load may have run and
 * left anything behind, so it stays mapped until the context goes; but no name finds it any
 * more. */
static void abandon(struct module *module) {
    enum module_stage linked = MODULE_LINKED;
    atomic_compare_exchange_strong(&module->stage, &linked, MODULE_FAILED);
}

static void run_early_constructors(void *argument) {
    struct construction *construction = argument;
    construction->arguments.environment = context_environment(construction->module->context);
    module_run_early_constructors(construction->module, construction->arguments);
}

/* How many of the context's modules await construction. The root always counts, since it is listed
 * even if another thread has just constructed it. */
static size_t count_waiting(const struct module *root) {
    size_t count = 1;
    lock();
    FOR_EACH_MODULE (module, root->context)
        count += module != root && awaits_construction(root->context, module);
    unlock();
    return count;
}

/* `space` has room for three lists. */
static berth_status construct_in_order(struct module *root, struct arguments arguments,
                                       void **space, size_t room) {
    struct list order = {.items = space, .capacity = room};
    construction_order(root, &order, &(struct list){.items = space + room, .capacity = room},
                       &(struct list){.items = space + 2 * room, .capacity = room});
    berth_status status = BERTH_OK;
    if (module_elf(root)->executable &&
        !guarded(root->context, run_early_constructors, &(struct construction){root, arguments}))
        status = ending_fail(root->context, last_ending(), root->name);
    for (size_t i = 0; i < order.count; i++)
        if (status == BERTH_OK)
            status = construct(order.items[i], arguments);
        else
            abandon(order.items[i]);
    return status;
}

/* The load is committed and cannot be rolled back, so this avoids allocations that could fail. Only
 * a large load has its lists on the heap. */
berth_status context_construct(struct module *root, struct arguments arguments) {
    enum {
        MOST_ON_STACK = 48
    };
    void *on_stack[3 * MOST_ON_STACK];
    if (!awaits_construction(root->context, root))
        return BERTH_OK;
    size_t room = count_waiting(root) + 1; /* `seen` has the root twice */
    void **space = room > MOST_ON_STACK ? calloc(3 * room, sizeof *space) : on_stack;
    if (!space) {
        abandon(root);
        return fail_memory();
    }
    berth_status status = construct_in_order(root, arguments, space, room);
    if (space != on_stack)
        free(space);
    return status;
}

/* A module's last destructor normally runs its exit handlers, through __cxa_finalize. They are also
 * run here, for a module that lacks that call, as tcc's do. */
static void run_destructors(void *argument) {
    struct module *module = argument;
    module_run_destructors(module);
    exit_handlers_run_of(module->context, module);
    module_free_runtime(module);
}

static void destroy_modules(struct context *context, bool closed_only) {
    sort_for_destruction(context);
    for (struct module *module = NULL;; guarded(context, run_destructors, module)) {
        lock();
        if (module)
            module->awaits_destructors = false;
        struct module **link = &context->construction.latest;
        while (closed_only && *link && (*link)->stage != MODULE_CLOSED)
            link = &(*link)->constructed_before;
        if ((module = *link))
            *link = module->constructed_before;
        unlock();
        if (!module)
            return;
    }
}

void context_run_destructors(struct context *context) {
    destroy_modules(context, false);
}

void context_destroy_closed(struct context *context) {
    destroy_modules(context, true);
}

void context_skip_destructors(struct context *context) {
    lock();
    context->construction.latest = NULL;
    unlock();
}

bool module_is_usable(const struct module *module) {
    enum module_stage stage = module->stage;
    return (module->sharing == BERTH_MODULE_SHARED && stage != MODULE_CLOSED) ||
           stage == MODULE_READY ||
           (stage == MODULE_CONSTRUCTING && pthread_equal(module->constructor, pthread_self()));
}

void construction_forget_other_threads(struct context *context) {
    LIST_INIT(&context->construction.waiters);
    FOR_EACH_MODULE (module, context)
        if (module->stage == MODULE_CONSTRUCTING &&
            !pthread_equal(module->constructor, pthread_self()))
            module->stage = MODULE_FAILED;
}
