/* Sorts modules depth first, so that each is destroyed before those that it needs or is bound to,
 * and otherwise in the order of loading. So a program's destructors can still call its plugins.
 * Only the host's loads, for which glibc has no rule, go latest first. */
#include "destruction_order.h"

#include "base/list.h"
#include "base/lock.h"
#include "context.h"
#include "glibc/shelter.h"
#include "image/module.h"
#include "modules.h"

struct sorter {
    const struct context *context;
    bool follows_uses;
    struct list order; /* the last to be destroyed comes first */
};

/* Adds the module after all that it depends on. Uses of the executable and its libraries do not
 * count, because glibc records none for those. */
static void visit(struct sorter *sorter, struct module *module) {
    if (module->context != sorter->context || module->marked)
        return;
    module->marked = true;
    for (size_t i = 0; i < module->needed_count; i++)
        visit(sorter, module->needed[i]);
    for (size_t i = 0; sorter->follows_uses && i < module->uses.count; i++)
        if (((struct module *)module->uses.items[i])->group != sorter->context->modules.executable)
            visit(sorter, module->uses.items[i]);
    list_push(&sorter->order, module);
}

/* Where dependencies leave a choice, the modules keep the order that they have in `from`. */
static void sort(struct sorter *sorter, const struct list *from) {
    FOR_EACH_MODULE (module, sorter->context)
        module->marked = false;
    for (size_t i = 0; i < from->count; i++)
        visit(sorter, from->items[i]);
}

static void add_reversed(struct list *order, const struct batch *batch) {
    for (size_t i = batch->job.fresh.count; i--;)
        list_push(order, batch->job.fresh.items[i]);
}

/* Lists the modules as they would go without dependencies, the last to be destroyed first. What
 * code has opened is destroyed after the host's loads. `hosts` is scratch space. */
static void list_against_loading(const struct context *context, struct list *order,
                                 struct list *hosts) {
    for (struct batch *batch = context->modules.batches; batch; batch = batch->previous)
        if (batch->is_opened_by_code)
            add_reversed(order, batch);
        else
            list_push(hosts, batch);
    while (hosts->count)
        add_reversed(order, list_pop(hosts));
}

static void relink_chain(struct context *context, const struct list *order) {
    FOR_EACH_MODULE (module, context)
        module->marked = false;
    for (struct module *module = context->construction.latest; module;
         module = module->constructed_before)
        module->marked = true;
    context->construction.latest = NULL;
    for (size_t i = 0; i < order->count; i++) {
        struct module *module = order->items[i];
        if (module->marked) {
            module->constructed_before = context->construction.latest;
            context->construction.latest = module;
        }
    }
}

/* As glibc does, it sorts a second time by DT_NEEDED alone, so that needs win where needs and uses
 * form a cycle. */
static berth_status sort_modules(void *argument) {
    struct context *context = argument;
    struct list loaded = {0};
    struct sorter first = {context, .follows_uses = true};
    struct sorter second = {context};
    lock();
    size_t count = context->modules.count;
    if (list_reserve(&loaded, count) && list_reserve(&first.order, count) &&
        list_reserve(&second.order, count) && context_find_uses_locked(context)) {
        list_against_loading(context, &loaded, &first.order);
        sort(&first, &loaded);
        sort(&second, &first.order);
        relink_chain(context, &second.order);
    }
    unlock();
    list_free(&loaded);
    list_free(&first.order);
    list_free(&second.order);
    return BERTH_OK;
}

void sort_for_destruction(struct context *context) {
    lock();
    const struct module *latest = context->construction.latest;
    bool has_choice = latest && latest->constructed_before && context->modules.batches->previous;
    unlock();
    if (has_choice)
        call_sheltered(sort_modules, context);
}
