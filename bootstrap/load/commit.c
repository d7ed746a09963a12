/* Makes a linked plan part of its context, in one step under the lock. All that can fail comes
 * before any change, so nothing has to be rolled back. */
#include "commit.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "context/context.h"
#include "context/modules.h"
#include "image/module.h"
#include "resolve/plan.h"

struct commit {
    struct batch *batch;
    struct list modules;
    struct list closure; /* of the root, if that becomes global */
};

static bool prepare_commit(const struct plan *plan, struct commit *commit) {
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = plan->steps.items[i];
        if (!step->indirect && !list_push(&commit->modules, step->module))
            return false;
    }
    return !plan->options->global || module_add_closure(&commit->closure, plan->root);
}

/* The modules pass to the context. The plan keeps only the indirect ones, which it frees. */
static void add_batch_locked(struct plan *plan, struct commit *commit) {
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct step *step = plan->steps.items[i];
        if (step->module->sharing == BERTH_MODULE_SHARED)
            step->module->requester = NULL; /* it may be indirect, and freed with the plan */
        step->module = step->indirect ? step->module : NULL;
    }
    context_add_batch_locked(plan->context, commit->batch, &commit->modules);
    commit->batch = NULL;
}

static bool host_has_loaded(const struct context *context, const struct module *root) {
    for (size_t i = 0; i < context->modules.host_loads.count; i++)
        if (module_real(context->modules.host_loads.items[i]) == root)
            return true;
    return false;
}

static uint32_t flags_of(const struct load_options *options) {
    return (options->global ? BERTH_LOAD_GLOBAL : 0U) | (options->lazy ? BERTH_LOAD_LAZY : 0U) |
           (options->host_first ? BERTH_LOAD_HOST_FIRST : 0U);
}

static berth_status commit_locked(struct plan *plan, struct commit *commit) {
    struct context *context = plan->context;
    bool by_host = plan->options->by_host;
    bool named_twice = plan->options->bytes && !plan->steps.count;
    if (by_host && (named_twice || host_has_loaded(context, plan->root)))
        return fail(BERTH_EXISTS, "%s is already loaded in this context", plan->options->name);
    if (!list_reserve(&context->modules.host_loads, by_host) ||
        !list_reserve(&context->modules.global_scope, commit->closure.count))
        return fail_memory();
    if (commit->batch)
        add_batch_locked(plan, commit);
    if (by_host) {
        list_push(&context->modules.host_loads, plan->root);
        plan->root->load_flags = flags_of(plan->options);
    }
    if (plan->options->is_counted)
        plan->root->opens++;
    else
        plan->root->pinned = true;
    for (size_t i = 0; i < commit->closure.count; i++)
        list_push_once(&context->modules.global_scope, commit->closure.items[i]);
    return BERTH_OK;
}

berth_status plan_commit(struct plan *plan, struct batch **batch, bool *stale) {
    struct commit commit = {.batch = *batch};
    berth_status status = prepare_commit(plan, &commit) ? BERTH_OK : fail_memory();
    lock();
    *stale = !status && plan->generation != plan->context->modules.generation;
    if (!status && !*stale)
        status = commit_locked(plan, &commit);
    unlock();
    *batch = commit.batch;
    list_free(&commit.modules);
    list_free(&commit.closure);
    return status;
}
