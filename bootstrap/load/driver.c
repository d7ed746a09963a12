#include "driver.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "berth_loader.h"
#include "commit.h"
#include "context/construction.h"
#include "context/context.h"
#include "context/events.h"
#include "context/modules.h"
#include "context/runtime.h"
#include "image/image.h"
#include "image/initializers.h"
#include "image/link.h"
#include "image/link_errors.h"
#include "image/module.h"
#include "image/set_cache.h"
#include "image/shared.h"
#include "imports_check.h"
#include "resolve/plan.h"
#include "shared_libraries.h"

#include <stdlib.h>

static struct arguments process_arguments = {0, (char *[]){NULL}};

/* glibc passes these to constructors, and some languages' runtimes rely on it. */
static __attribute__((constructor)) void note_arguments(int argc, char **argv) {
    process_arguments = (struct arguments){argc, argv};
}

/* As in a process, the program and what is global come before a later module's own symbols. */
static bool choose_heads(const struct plan *plan, struct link_job *job) {
    const struct context *context = plan->context;
    struct list *heads = &job->heads;
    bool root_first =
        plan->options->own_symbols_first || plan->options->kind == BERTH_REQUEST_PROGRAM;
    lock();
    bool room = list_reserve(heads, context->modules.global_scope.count + 1);
    if (room && root_first)
        list_push(heads, plan->root);
    for (size_t i = 0; room && i < context->modules.global_scope.count; i++) {
        struct module *module = context->modules.global_scope.items[i];
        if (!module->shared || !module->shared->global)
            list_push(heads, module);
    }
    job->in_executable = context->modules.executable || module_elf(plan->root)->executable;
    unlock();
    return room && list_push_once(heads, plan->root);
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

static bool fill_scope(struct link_job *job) {
    return list_push_all(&job->scope, &job->heads) && modules_add_needed(&job->scope, 0);
}

berth_status driver_link(struct batch *batch, struct link_failure *failure) {
    berth_status status =
        fill_scope(&batch->job) ? link_modules(&batch->job, &batch->set, failure) : fail_memory();
    list_free(&batch->job.scope);
    return status;
}

/* An executable that does not link has
 * no problem, since it can still run as a process. */
static berth_status link_on_paper(struct plan *plan, struct link_job *job) {
    berth_status status = fill_scope(job)
                              ? plan_check_imports(plan, job, !module_elf(plan->root)->executable)
                              : fail_memory();
    list_free(&job->scope);
    return status;
}

static bool describe_job(const struct plan *plan, struct link_job *job) {
    job->lazy = plan->options->lazy;
    job->cache = !(plan->context->runtime->flags & BERTH_RUNTIME_NO_CACHE);
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct module *module = ((struct step *)plan->steps.items[i])->module;
        if (module->sharing == BERTH_MODULE_PRIVATE && !list_push(&job->fresh, module))
            return false;
    }
    return !job->fresh.count || choose_heads(plan, job);
}

static berth_status link_plan(struct driver *driver, struct context *context) {
    struct plan *plan = &driver->plan;
    /* A thorough plan may lack a library, whose undefined symbols would only bury that. */
    if (!plan->steps.count || plan->status)
        return BERTH_OK;
    uint64_t start = trace_start(context->runtime);
    berth_status status = driver->options.thorough ? BERTH_OK : plan_open_shared(plan);
    if (status)
        return status;
    struct batch *batch = driver->batch = calloc(1, sizeof *batch);
    if (!batch || !describe_job(plan, &batch->job))
        return fail_memory();
    size_t fresh = batch->job.fresh.count;
    if (!fresh || driver->options.thorough)
        return fresh ? link_on_paper(plan, &batch->job) : BERTH_OK;
    if (!(status = driver_link(batch, &driver->failure)))
        trace(context->runtime, context, start, "link: %zu private, %zu shared", fresh,
              plan->steps.count - fresh);
    return status;
}

/* Code in a context that is unloading still gets what is loaded or shared. */
static berth_status make_plan(struct driver *driver, struct context *context, bool may_add) {
    struct plan *plan = &driver->plan;
    bool wanted = true;
    berth_status status = plan_build(plan, context, &driver->options);
    if (!status && driver->options.only_if_loaded)
        status = is_loaded(plan, &wanted);
    driver->stopped = !wanted;
    driver->root = wanted ? plan->root : NULL;
    if (!status && wanted && !may_add && plan->steps.count &&
        plan->root->sharing != BERTH_MODULE_SHARED)
        return fail(BERTH_CLOSED, "cannot load %s: the context is unloading", driver->options.name);
    return status;
}

berth_status driver_construct(struct module *root) {
    return context_construct(root, process_arguments);
}

/* The files are closed first, so that constructors find no descriptors of berth's. */
static berth_status construct_root(struct driver *driver, struct context *context) {
    driver_free(driver);
    if (driver->root->context != context)
        return BERTH_OK;
    uint64_t start = trace_start(context->runtime);
    berth_status status = driver_construct(driver->root);
    trace(context->runtime, context, start, "construct: %s", driver->options.name);
    if (status && driver->options.by_host)
        locked_remove(&context->modules.host_loads, driver->root);
    return status;
}

/* Whether the stage has gone well, and another is to follow. */
static bool goes_on(struct driver *driver, enum load_stage done, berth_status *status) {
    if (driver->review)
        *status = driver->review(driver, done, *status);
    return !*status && !driver->stopped && done < driver->last;
}

static berth_status take_stages(struct driver *driver, struct context *context, bool may_add) {
    berth_status status = BERTH_OK;
    for (bool stale = true; stale;) {
        driver_free(driver);
        status = make_plan(driver, context, may_add);
        if (!goes_on(driver, LOAD_PLAN, &status))
            return status;
        status = link_plan(driver, context);
        if (!goes_on(driver, LOAD_LINK, &status))
            return status;
        status = plan_commit(&driver->plan, &driver->batch, &stale);
    }
    return goes_on(driver, LOAD_COMMIT, &status) ? construct_root(driver, context) : status;
}

berth_status driver_run(struct driver *driver, struct context *context) {
    return take_stages(driver, context, true);
}

void driver_free(struct driver *driver) {
    struct batch *batch = driver->batch;
    if (batch && batch->set) {
        image_set_close(batch->set);
        image_set_release(batch->set);
    }
    if (batch)
        batch_free(batch);
    plan_free(&driver->plan);
    free(driver->failure.words);
    driver->batch = NULL;
    driver->failure = (struct link_failure){0};
}

berth_status driver_load_for_host(struct context *context, struct load_options options) {
    struct driver driver = {options, LOAD_CONSTRUCT};
    driver.options.by_host = true;
    berth_status status = driver_run(&driver, context);
    driver_free(&driver);
    return status;
}

berth_status driver_load_for_code(struct driver *driver, struct context *context) {
    if (!context_enter(context))
        return fail(BERTH_CLOSED, "cannot load %s: the context is unloading", driver->options.name);
    lock();
    bool open = context->life.state == BERTH_STATE_OPEN && !context->life.sealed;
    unlock();
    driver->last = LOAD_CONSTRUCT;
    berth_status status = take_stages(driver, context, open);
    context_leave(context);
    return status;
}
