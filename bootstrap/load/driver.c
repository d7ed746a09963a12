/* Carrying out a plan. */
#include "plan.h"

#include "image/shared.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct arguments process_arguments = {0, (char *[]){NULL}};

/* glibc passes these to constructors, and some languages' runtimes rely on it. */
static __attribute__((constructor)) void note_arguments(int argc, char **argv) {
    process_arguments = (struct arguments){argc, argv};
}

struct arguments host_arguments(void) {
    return process_arguments;
}

static berth_status open_with_names(struct module *module) {
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < module->needed_count && !status; i++) {
        const struct shared *needed = module->needed[i]->shared;
        const char *name = elf_needed(module_elf(module), i);
        if (needed && !needed->global && !strchr(name, '/'))
            status = link_name_shared(needed, name);
    }
    return status ? status
                  : shared_open(module->name, module->object ? module->object->path : NULL,
                                &module->shared);
}

/* Dependencies first, so that glibc finds them loaded under their sonames. */
static berth_status open_shared(struct plan *plan, struct step *step) {
    struct module *module = step->module;
    berth_status status = BERTH_OK;
    step->opened = true;
    for (size_t i = 0; i < module->needed_count && !status; i++) {
        struct step *below = plan_step_of(plan, module->needed[i]);
        if (below && !below->opened && !below->resolution.by_system)
            status = open_shared(plan, below);
    }
    if (status || module->shared || !(status = open_with_names(module)))
        return status;
    struct text chain = {0};
    module_add_chain(&chain, module->name, module->requester);
    error_set("cannot load %s: %s", chain.failed ? module->name : chain.data, berth_error());
    free(chain.data);
    return status;
}

/* glibc looks after a shared library's dependencies from here on. */
static void forget_file(struct step *step) {
    struct module *module = step->module;
    module->needed_count = 0;
    if (!module->object)
        return;
    object_loaded(module->object);
    object_release(module->object);
    module->object = step->loading = NULL;
}

static berth_status open_all_shared(struct plan *plan) {
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < plan->steps.count && !status; i++) {
        struct step *step = plan->steps.items[i];
        if (step->module->sharing == BERTH_MODULE_SHARED && !step->indirect && !step->opened)
            status = open_shared(plan, step);
    }
    for (size_t i = 0; i < plan->steps.count && !status; i++)
        if (((struct step *)plan->steps.items[i])->module->sharing == BERTH_MODULE_SHARED)
            forget_file(plan->steps.items[i]);
    return status;
}

/* As in a process, the program and what is global come before a later module's own symbols. */
static bool choose_heads(struct plan *plan) {
    const struct context *context = plan->context;
    struct list *heads = &plan->job.heads;
    bool root_first = plan->load->own_symbols_first || plan->load->kind == BERTH_REQUEST_PROGRAM;
    lock();
    bool room = list_reserve(heads, context->global_scope.count + 1);
    if (room && root_first)
        list_push(heads, plan->root);
    for (size_t i = 0; room && i < context->global_scope.count; i++) {
        struct module *module = context->global_scope.items[i];
        if (!module->shared || !module->shared->global)
            list_push(heads, module);
    }
    plan->job.in_executable = context->executable || module_elf(plan->root)->executable;
    unlock();
    return room && list_push_once(heads, plan->root);
}

berth_status plan_link(struct plan *plan) {
    const berth_runtime *runtime = plan->context->runtime;
    uint64_t start = trace_start(runtime);
    struct link_job *job = &plan->job;
    berth_status status = open_all_shared(plan);
    for (size_t i = 0; i < plan->steps.count && !status; i++) {
        struct module *module = ((struct step *)plan->steps.items[i])->module;
        if (module->sharing == BERTH_MODULE_PRIVATE && !list_push(&job->fresh, module))
            status = fail_memory();
    }
    if (status || !job->fresh.count)
        return status;
    job->lazy = plan->load->lazy;
    job->cache = !(runtime->flags & BERTH_RUNTIME_NO_CACHE);
    if (!choose_heads(plan) || !link_job_fill_scope(job))
        return fail_memory();
    if (!(status = link_modules(job, &plan->set)))
        trace(runtime, plan->context, start, "link: %zu private, %zu shared", job->fresh.count,
              plan->steps.count - job->fresh.count);
    return status;
}

/* All that can fail comes before any change. */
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
    return (!plan->steps.count || (commit->batch = calloc(1, sizeof *commit->batch))) &&
           (!plan->load->global || module_add_closure(&commit->closure, plan->root));
}

static void add_batch_locked(struct plan *plan, struct commit *commit) {
    *commit->batch = (struct batch){.set = plan->set,
                                    .fresh = plan->job.fresh,
                                    .heads = plan->job.heads,
                                    .in_executable = plan->job.in_executable,
                                    .lazy = plan->job.lazy};
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct step *step = plan->steps.items[i];
        if (step->module->sharing == BERTH_MODULE_SHARED)
            step->module->requester = NULL; /* it may be one of those that are not kept */
        step->module = step->indirect ? step->module : NULL;
    }
    context_add_batch_locked(plan->context, commit->batch, &commit->modules);
    plan->set = NULL;
    plan->job.fresh = plan->job.heads = (struct list){0};
    commit->batch = NULL;
}

static bool host_has_loaded(const struct context *context, const struct module *root) {
    for (size_t i = 0; i < context->host_loads.count; i++)
        if (module_real(context->host_loads.items[i]) == root)
            return true;
    return false;
}

static berth_status commit_locked(struct plan *plan, struct commit *commit) {
    struct context *context = plan->context;
    bool by_host = plan->load->by_host;
    bool named_twice = plan->load->bytes && !plan->steps.count;
    if (by_host && (named_twice || host_has_loaded(context, plan->root)))
        return fail(BERTH_EXISTS, "%s is already loaded in this context", plan->load->name);
    if (!list_reserve(&context->host_loads, by_host) ||
        !list_reserve(&context->global_scope, commit->closure.count))
        return fail_memory();
    if (commit->batch)
        add_batch_locked(plan, commit);
    if (by_host)
        list_push(&context->host_loads, plan->root);
    for (size_t i = 0; i < commit->closure.count; i++)
        list_push_once(&context->global_scope, commit->closure.items[i]);
    return BERTH_OK;
}

berth_status plan_commit(struct plan *plan, bool *stale) {
    struct commit commit = {0};
    berth_status status = prepare_commit(plan, &commit) ? BERTH_OK : fail_memory();
    lock();
    *stale = !status && plan->generation != plan->context->generation;
    if (!status && !*stale)
        status = commit_locked(plan, &commit);
    unlock();
    free(commit.batch);
    list_free(&commit.modules);
    list_free(&commit.closure);
    return status;
}

/* RTLD_NOLOAD asks only for what the context, or for a shared library the host, has. */
static berth_status is_loaded(const struct plan *plan, bool *loaded) {
    const struct step *step = plan->steps.count ? plan->steps.items[0] : NULL;
    *loaded = !step;
    if (!step || step->module->sharing != BERTH_MODULE_SHARED)
        return BERTH_OK;
    berth_status status = shared_find(step->module->name, &step->module->shared);
    *loaded = step->module->shared != NULL;
    return status;
}

static berth_status add_modules(struct context *context, const struct load *load, bool may_add,
                                struct module **out) {
    berth_status status = BERTH_OK;
    for (bool stale = true; stale && !status;) {
        struct plan plan;
        bool wanted = true;
        stale = false;
        status = plan_build(&plan, context, load);
        if (!status && load->only_if_loaded)
            status = is_loaded(&plan, &wanted);
        if (!status && wanted && !may_add && plan.steps.count &&
            plan.root->sharing != BERTH_MODULE_SHARED)
            status = fail(BERTH_CLOSED, "cannot load %s: the context is unloading", load->name);
        if (!status && wanted && !(status = plan_link(&plan)))
            status = plan_commit(&plan, &stale);
        *out = wanted ? plan.root : NULL;
        plan_free(&plan);
    }
    return status;
}

static berth_status load_and_construct(struct context *context, const struct load *load,
                                       bool may_add, struct module **out) {
    berth_status status = add_modules(context, load, may_add, out);
    if (status || !*out || (*out)->context != context)
        return status;
    uint64_t start = trace_start(context->runtime);
    status = context_construct(*out, host_arguments());
    trace(context->runtime, context, start, "construct: %s", load->name);
    if (status && load->by_host) {
        lock();
        list_remove(&context->host_loads, *out);
        unlock();
    }
    return status;
}

berth_status load_for_code(struct context *context, const struct load *load, struct module **out) {
    if (!context_enter(context))
        return fail(BERTH_CLOSED, "cannot load %s: the context is unloading", load->name);
    lock();
    bool open = context->state == BERTH_STATE_OPEN && !context->sealed;
    unlock();
    berth_status status = load_and_construct(context, load, open, out);
    context_leave(context);
    return status;
}

static berth_status load_for_host(berth_context *reference, const struct load *load) {
    if (!load->name || !*load->name)
        return fail(BERTH_INVALID, "a load needs a name");
    berth_status status = context_admit(reference);
    if (status)
        return status;
    struct module *module = NULL;
    status = load_and_construct(reference->context, load, true, &module);
    context_leave(reference->context);
    return status;
}

berth_status berth_context_load(berth_context *reference, const char *name_or_path) {
    return load_for_host(reference, &(struct load){.name = name_or_path, .by_host = true});
}

berth_status berth_context_load_bytes(berth_context *reference, const char *name, const void *bytes,
                                      size_t size) {
    if (!bytes)
        return fail(BERTH_INVALID, "berth_context_load_bytes needs bytes");
    return load_for_host(
        reference, &(struct load){.name = name, .bytes = bytes, .size = size, .by_host = true});
}
