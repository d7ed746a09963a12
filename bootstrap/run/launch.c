/* Programs that a loader runs itself. */
#include "program.h"

#include "image/shared.h"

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
    struct module *module = NULL;
    if (!name || !*name || !handle)
        return answer_for(
            fail(BERTH_INVALID, "loading a library needs a name and a handle to set"));
    berth_status status = load_for_code(((struct launch *)public)->context,
                                        &(struct load){.name = name, .lazy = true}, &module);
    if (!status && !(*handle = handle_of(module)))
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
    berth_status status =
        owner && owner != launch->context
            ? context_depend_locked(launch->context, owner, "runs a program through its loader")
            : BERTH_OK;
    if (!status) {
        launch->context->launch = launch;
        if (owner)
            owner->calls--;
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
    struct step *step = program->plan.steps.items[0];
    struct launch *launch = malloc(sizeof *launch);
    if (!launch)
        return fail_memory();
    *launch = (struct launch){
        {sizeof(berth_launch), step->resolution.path, (const char *const *)arguments.words,
         program->options.flags & BERTH_RUN_FINAL ? BERTH_LAUNCH_FINAL : 0, 0, NULL, find_file,
         load_library, last_error, fail_launch, open_library},
        program->plan.context,
        step->resolution,
        .answer = BERTH_FOUND};
    step->resolution = (struct resolution){0};
    berth_status status = attach(launch);
    if (status) {
        launch_free(launch);
        return status;
    }
    /* No frame: exit() must not jump over a foreign runtime, so there it ends the process. */
    struct frame *outer = this_thread.frame;
    this_thread.frame = NULL;
    call_behind_barrier(call_run, launch);
    this_thread.frame = outer;
    *exit_code = launch->public.exit_code;
    if (launch->answer == BERTH_FOUND)
        return BERTH_OK;
    return fail(BERTH_BAD_MODULE, "cannot run %s: %s", path_for_people(launch->public.path),
                launch->failure ? launch->failure : "its loader gave no reason");
}

bool launch_release(struct context *context) {
    struct launch *launch = context->launch;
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
    context->launch = NULL;
    if (loader->owner)
        loader->owner->calls++; /* as releasing the loader expects */
    unlock();
    launch_free(launch);
    return true;
}
