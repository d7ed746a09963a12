/* A served library is a launch (launch.h) whose loader has `load` and `symbol` functions. They are
 * called without frames, since exit() must not jump over a foreign runtime. */
#include "served.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/paths.h"
#include "berth_loader.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/unload.h"
#include "launch.h"
#include "load/driver.h"
#include "load/reset.h"
#include "resolve/loader.h"
#include "resolve/plan.h"
#include "resolve/resolution.h"

#include <stdlib.h>
#include <string.h>

#define FOR_EACH_LAUNCH(each, context)                                                             \
    for (struct launch * (each) = launches_of(context); (each); (each) = (each)->next)

struct asking {
    struct launch *launch;
    const char *symbol;
    void *address;
    berth_answer answer;
};

static void call_load(void *argument) {
    struct asking *asking = argument;
    const struct loader *loader = asking->launch->claim.runner;
    asking->answer = loader->functions.load(loader->state, &asking->launch->public);
}

static void call_symbol(void *argument) {
    struct asking *asking = argument;
    const struct loader *loader = asking->launch->claim.runner;
    asking->answer = loader->functions.symbol(loader->state, &asking->launch->public,
                                              asking->symbol, &asking->address);
}

struct launch *served_library(const struct context *context, const char *name) {
    FOR_EACH_LAUNCH (each, context)
        if (each->is_loaded &&
            (strcmp(each->name, name) == 0 ||
             (strchr(name, '/') ? is_same_file(name, each->public.path)
                                : strcmp(basename(each->public.path), name) == 0)))
            return each;
    return NULL;
}

/* A launch that fails to load stays until the unload, since its loader may have something to let go
 * of. */
static berth_status load_claimed(struct context *context, struct resolution *claim,
                                 const char *name) {
    struct asking asking = {0};
    if (context->containment)
        return fail(BERTH_INVALID,
                    "cannot load %s into a contained context: it is not native, and its runtime "
                    "belongs to the process",
                    path_for_people(claim->path));
    if (served_library(context, claim->path))
        return fail(BERTH_EXISTS, "%s is already loaded in this context", name);
    berth_status status = launch_begin(context, claim, name, &asking.launch);
    if (status)
        return status;
    call_without_frames(call_load, &asking);
    asking.launch->is_loaded = asking.answer == BERTH_FOUND;
    if (asking.answer == BERTH_FOUND)
        return BERTH_OK;
    return fail(asking.answer == BERTH_DECLINED ? BERTH_NOT_FOUND : BERTH_BAD_MODULE,
                "cannot load %s: %s", path_for_people(asking.launch->public.path),
                launch_failure(asking.launch));
}

static struct resolution *claim_of(const struct plan *plan) {
    struct step *step = plan->steps.count ? plan->steps.items[0] : NULL;
    return step && step->resolution.runner ? &step->resolution : NULL;
}

static berth_status stop_if_claimed(struct driver *driver, enum load_stage stage,
                                    berth_status status) {
    driver->stopped |= stage == LOAD_PLAN && claim_of(&driver->plan);
    return status;
}

/* A served library is later found by `name`. */
static berth_status load_as(struct context *context, struct load_options options, uint32_t flags,
                            const char *name) {
    struct driver driver = driver_for_host(options, flags);
    driver.review = stop_if_claimed;
    berth_status status = driver_run(&driver, context);
    if (!status && driver.stopped)
        status = load_claimed(context, claim_of(&driver.plan), name);
    driver_free(&driver);
    return status;
}

berth_status load_for_host(struct context *context, struct load_options options, uint32_t flags) {
    return load_as(context, options, flags, options.name);
}

berth_status served_symbol(const struct context *context, struct launch *only, const char *symbol,
                           void **address) {
    FOR_EACH_LAUNCH (each, context) {
        struct asking asking = {each, symbol, .answer = BERTH_DECLINED};
        if (each->is_loaded && !each->is_released && (!only || each == only))
            call_without_frames(call_symbol, &asking);
        if (asking.answer == BERTH_FOUND && (*address = asking.address))
            return BERTH_OK;
        if (asking.answer != BERTH_DECLINED)
            return fail(BERTH_BAD_MODULE, "cannot use %s of %s: %s", symbol,
                        path_for_people(each->public.path), launch_failure(each));
    }
    return BERTH_OK;
}

/* Lists two strings for each served library: its path, and the name that the host has used. */
static bool list_served(const struct context *context, struct list *served) {
    bool whole = true;
    if (!launches_of(context))
        return true;
    lock();
    if (context->life.state != BERTH_STATE_GONE)
        FOR_EACH_LAUNCH (each, context)
            if (each->is_loaded && !each->is_released)
                whole = whole && list_push_owned(served, strdup(each->public.path)) &&
                        list_push_owned(served, strdup(each->name));
    unlock();
    return whole;
}

static berth_status load_again(struct context *context, const char *path, const char *name) {
    berth_status status = context_admit_code(context);
    if (status)
        return status;
    status = load_as(context, (struct load_options){.name = path}, 0, name);
    context_leave(context);
    return status;
}

/* A loader cannot say whether it would let go of a library without doing so, and that cannot be
 * undone. So a reset that fails after a library has gone becomes an unload. */
berth_status reset_with_served(struct context *context) {
    struct list before = {0};
    struct list after = {0};
    berth_status status = list_served(context, &before) ? context_reset(context) : fail_memory();
    bool has_changed =
        before.count && (!list_served(context, &after) || after.count < before.count);
    if (status == BERTH_HELD && has_changed)
        status = fail(BERTH_CLOSED, "the reset became an unload: %s", berth_error());
    for (size_t i = 0; !status && i < before.count; i += 2)
        status = load_again(context, before.items[i], before.items[i + 1]);
    if (status && has_changed)
        context_request_unload(context);
    list_free_with_items(&before);
    list_free_with_items(&after);
    return status;
}
