#include "launch.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/text.h"
#include "berth_loader.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/holds.h"
#include "context/resource.h"
#include "glibc/libraries.h"
#include "image/image.h"
#include "image/initializers.h"
#include "image/link.h"
#include "image/module.h"
#include "load/driver.h"
#include "program.h"
#include "resolve/loader.h"
#include "resolve/plan.h"
#include "resolve/request.h"
#include "resolve/resolution.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

struct launch {
    berth_launch public;
    struct context *context;
    struct resolution claim;
    berth_answer answer;
    char *failure;
};

static berth_answer answer_for(berth_status status) {
    if (status == BERTH_NOT_FOUND)
        return BERTH_DECLINED;
    return status ? BERTH_FAILED : BERTH_FOUND;
}

static berth_answer find_file(berth_launch *public, const char *name,
                              void (*use)(const char *, const void *, size_t, void *), void *user) {
    struct context *context = ((struct launch *)public)->context;
    struct resolution found = {0};
    if (!name || !use || !context_enter(context))
        return answer_for(fail(BERTH_CLOSED, "the context is unloading, or an argument is NULL"));
    berth_status status =
        resolve(context, &(struct query){.name = name, .kind = BERTH_REQUEST_FILE}, &found);
    if (!status)
        use(found.path, found.bytes, found.size, user);
    resolution_free(&found);
    context_leave(context);
    return answer_for(status);
}

static berth_answer load_with(berth_launch *public, const char *name, void **handle,
                              void *(*handle_of)(const struct module *)) {
    if (!name || !*name || !handle)
        return answer_for(
            fail(BERTH_INVALID, "loading a library needs a name and a handle to set"));
    struct driver driver = {{.name = name, .lazy = true}};
    berth_status status = driver_load_for_code(&driver, ((struct launch *)public)->context);
    driver_free(&driver);
    if (!status && !(*handle = handle_of(driver.root)))
        status = fail_memory();
    return answer_for(status);
}

static berth_answer load_library(berth_launch *public, const char *name, void **handle) {
    return load_with(public, name, handle, module_real_handle);
}

/* With a reference of its own, so that the program's dlclose does not take berth's. */
static void *counted_handle(const struct module *module) {
    struct link_map *map = NULL;
    if (module->sharing != BERTH_MODULE_SHARED)
        return libc_dlopen(module->image->name, RTLD_LAZY | RTLD_NOLOAD);
    dlinfo(module_real_handle(module), RTLD_DI_LINKMAP, &map);
    return libc_dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
}

static berth_answer open_library(berth_launch *public, const char *name, void **handle) {
    return load_with(public, name, handle, counted_handle);
}

static const char *last_error(berth_launch *public) {
    (void)public;
    return berth_error();
}

static berth_answer PRINTF(2, 3) fail_launch(berth_launch *public, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_replace(&((struct launch *)public)->failure, format, arguments);
    va_end(arguments);
    return BERTH_FAILED;
}

static void call_run(void *argument) {
    struct launch *launch = argument;
    const struct loader *loader = launch->claim.runner;
    launch->answer = loader->functions.run(loader->state, &launch->public);
}

/* The loader is needed until the unload, so its owner is held by name instead of by a call. */
static berth_status attach(struct launch *launch) {
    struct context *owner = launch->claim.runner->owner;
    lock();
    berth_status status = owner && owner != launch->context
                              ? context_depend_locked(launch->context, owner, HOLD_LOADER_USER)
                              : BERTH_OK;
    if (!status) {
        *(struct launch **)resource_use(launch->context, &launch_resource) = launch;
        if (owner)
            owner->life.calls--;
    }
    unlock();
    return status;
}

static void launch_free(struct launch *launch) {
    resolution_free(&launch->claim);
    free(launch->failure);
    free(launch);
}

berth_status launch_run(struct program *program, struct arguments arguments, int *exit_code) {
    struct step *step = program->driver.plan.steps.items[0];
    struct launch *launch = malloc(sizeof *launch);
    if (!launch)
        return fail_memory();
    *launch = (struct launch){
        {sizeof(berth_launch), step->resolution.path, (const char *const *)arguments.words,
         program->options.flags & BERTH_RUN_FINAL ? BERTH_LAUNCH_FINAL : 0, 0, NULL, find_file,
         load_library, last_error, fail_launch, open_library},
        program->context,
        step->resolution,
        .answer = BERTH_FOUND};
    step->resolution = (struct resolution){0};
    berth_status status = attach(launch);
    if (status) {
        launch_free(launch);
        return status;
    }
    /* No frame: exit() must not jump over a foreign runtime, so there it ends the process. */
    call_without_frames(call_run, launch);
    *exit_code = launch->public.exit_code;
    if (launch->answer == BERTH_FOUND)
        return BERTH_OK;
    return fail(BERTH_BAD_MODULE, "cannot run %s: %s", path_for_people(launch->public.path),
                launch->failure ? launch->failure : "its loader gave no reason");
}

/* Asks the loader that ran the program to let go. */
static bool release_launch(struct context *context) {
    struct launch **place = resource_state(context, &launch_resource);
    struct launch *launch = *place;
    if (!launch)
        return true;
    const struct loader *loader = launch->claim.runner;
    const char *remains =
        loader->functions.unload ? loader->functions.unload(loader->state, &launch->public) : NULL;
    if (remains) {
        context_set_obstacle(context, 0, text_format("loader %s: %s", loader->name, remains));
        return false;
    }
    lock();
    *place = NULL;
    if (loader->owner)
        loader->owner->life.calls++; /* as releasing the loader expects */
    unlock();
    launch_free(launch);
    return true;
}

const struct resource launch_resource = {RESOURCE_STATE(struct launch *), .let_go = release_launch};
