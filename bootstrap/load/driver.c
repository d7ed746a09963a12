/* Takes a load through its stages: resolve/plan.c, image/link.c, commit.c and
 * context/construction.c. The first three run in one sheltered call, and are repeated until the
 * commit finds the context as the plan saw it. */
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
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/runtime.h"
#include "float_state.h"
#include "glibc/shelter.h"
#include "image/hook.h"
#include "image/image.h"
#include "image/initializers.h"
#include "image/link.h"
#include "image/link_errors.h"
#include "image/module.h"
#include "image/set_cache.h"
#include "image/shared.h"
#include "imports_check.h"
#include "resolve/plan.h"
#include "scope.h"
#include "shared_libraries.h"
#include "twins.h"

#include <stdlib.h>

static struct arguments process_arguments = {0, (char *[]){NULL}};

/* glibc passes the process's arguments to constructors, and some languages' runtimes rely on it.
 * berth notes them here, to pass them to the modules' constructors in turn. */
static __attribute__((constructor)) void note_arguments(int argc, char **argv) {
    process_arguments = (struct arguments){argc, argv};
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

static bool describe_job(const struct plan *plan, struct link_job *job) {
    const struct containment *containment = plan->context->containment;
    if (containment)
        *job = (struct link_job){.libc = plan->context->libc,
                                 .libc_symbol = containment->libc_symbol,
                                 .spare_code = containment->spare_code};
    job->host_first = plan->options->host_first;
    job->lazy = plan->options->lazy;
    job->cache = !(plan->context->runtime->flags & BERTH_RUNTIME_NO_CACHE);
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct module *module = ((struct step *)plan->steps.items[i])->module;
        if (module->sharing == BERTH_MODULE_PRIVATE && !list_push(&job->fresh, module))
            return false;
    }
    if (!job->fresh.count)
        return true;
    lock();
    job->in_executable = plan->context->modules.executable || module_elf(plan->root)->executable;
    unlock();
    bool whole = scope_of_load(plan, job);
    /* The images of such a job have addresses in them that may be wrong for the next load. */
    job->cache &= !job->unique_owners.count && !job->host_first;
    return whole;
}

static berth_status link_plan(struct driver *driver, struct context *context) {
    struct plan *plan = &driver->plan;
    /* A thorough plan goes on past a missing library. Its imports are then not checked, since the
     * undefined symbols would bury the real problem. */
    if (!plan->steps.count || plan->status)
        return BERTH_OK;
    uint64_t start = trace_start(context->runtime);
    berth_status status = driver->options.thorough ? BERTH_OK : plan_open_shared(plan);
    if (status)
        return status;
    struct batch *batch = driver->batch = calloc(1, sizeof *batch);
    if (!batch || !hooks_prepare(context->containment != NULL) || !describe_job(plan, &batch->job))
        return fail_memory();
    batch->is_program = driver->options.kind == BERTH_REQUEST_PROGRAM;
    batch->is_opened_by_code = !driver->options.by_host && !batch->is_program;
    size_t fresh = batch->job.fresh.count;
    if (!fresh)
        return BERTH_OK;
    /* An executable's undefined symbols are not listed as problems of the plan, since it can still
     * run as a process. */
    if (driver->options.thorough)
        return plan_check_imports(plan, &batch->job, !module_elf(plan->root)->executable);
    if (!(status = link_modules(&batch->job, &batch->set, &driver->failure)))
        trace(context->runtime, context, start, "link: %zu private, %zu shared", fresh,
              plan->steps.count - fresh);
    return status ? status : resources_linked(context, batch);
}

/* Code in a context that is unloading still gets what is loaded or shared. */
static berth_status make_plan(struct driver *driver, struct context *context) {
    struct plan *plan = &driver->plan;
    bool wanted = true;
    berth_status status = plan_build(plan, context, &driver->options);
    if (!status && driver->options.only_if_loaded)
        status = is_loaded(plan, &wanted);
    driver->stopped = !wanted;
    driver->root = wanted ? plan->root : NULL;
    if (!status && wanted && !driver->may_add && plan->steps.count &&
        plan->root->sharing != BERTH_MODULE_SHARED)
        return fail(BERTH_CLOSED, "cannot load %s: the context is unloading", driver->options.name);
    return status;
}

/* Outside a run the thread is the host's, so the floating-point controls that a constructor has set
 * are put back. */
berth_status driver_construct(struct module *root) {
    struct arguments arguments = root->context->construction.arguments;
    struct float_state hosts = float_state_current();
    int cancellation = cancellation_off();
    berth_status status = context_construct(root, arguments.words ? arguments : process_arguments);
    cancellation_restore(cancellation);
    if (!frame_of_run())
        float_state_restore(hosts);
    return status;
}

/* The driver is freed first, which closes its files, so that constructors find no descriptors of
 * berth's. */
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

static berth_status prepare_and_commit(struct driver *driver, bool *stale) {
    berth_status status = make_plan(driver, driver->context);
    if (!goes_on(driver, LOAD_PLAN, &status))
        return status;
    plan_warn_of_twins(&driver->plan);
    status = link_plan(driver, driver->context);
    return goes_on(driver, LOAD_LINK, &status) ? plan_commit(&driver->plan, &driver->batch, stale)
                                               : status;
}

static berth_status add_modules(void *argument) {
    struct driver *driver = argument;
    berth_status status = BERTH_OK;
    modules_begin_reading(driver->context);
    for (bool stale = true; stale && !status;) {
        stale = false;
        driver_free(driver);
        status = prepare_and_commit(driver, &stale);
    }
    modules_end_reading(driver->context);
    return status;
}

static berth_status take_stages(struct driver *driver, struct context *context, bool may_add) {
    driver->context = context;
    driver->may_add = may_add;
    berth_status status = context_check_running(context);
    status = status ? status : call_sheltered(add_modules, driver);
    bool constructs = !status && !driver->stopped && driver->last == LOAD_CONSTRUCT;
    return constructs ? construct_root(driver, context) : status;
}

berth_status driver_run(struct driver *driver, struct context *context) {
    return take_stages(driver, context, true);
}

void driver_drop_batch(struct driver *driver) {
    struct batch *batch = driver->batch;
    if (batch && batch->set) {
        batch_close(driver->context, batch);
        image_set_release(batch->set);
    }
    if (batch)
        batch_free(batch);
    driver->batch = NULL;
}

void driver_free(struct driver *driver) {
    int cancellation = cancellation_off();
    driver_drop_batch(driver);
    plan_free(&driver->plan);
    free(driver->failure.words);
    driver->failure = (struct link_failure){0};
    cancellation_restore(cancellation);
}

struct driver driver_for_host(struct load_options options, uint32_t flags) {
    options.by_host = true;
    options.global = flags & BERTH_LOAD_GLOBAL;
    options.lazy = flags & BERTH_LOAD_LAZY;
    options.host_first = flags & BERTH_LOAD_HOST_FIRST;
    return (struct driver){options, LOAD_CONSTRUCT};
}

berth_status driver_load_for_host(struct context *context, struct load_options options,
                                  uint32_t flags) {
    struct driver driver = driver_for_host(options, flags);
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
