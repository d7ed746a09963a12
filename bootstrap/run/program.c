/* Runs the load driver, and reviews each stage. The route is chosen after the plan, and the driver
 * stops there unless the program runs in the context. An executable that does not link there falls
 * back to a process. */
#include "program.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/sized_struct.h"
#include "base/text.h"
#include "berth_loader.h"
#include "config.h"
#include "contain/containment.h"
#include "context/context.h"
#include "context/runtime.h"
#include "elf/symbols.h"
#include "entry.h"
#include "environment.h"
#include "glibc/libraries.h"
#include "glibc/preloads.h"
#include "image/module.h"
#include "inspect.h"
#include "load/driver.h"
#include "object/checked_files.h"
#include "object/object.h"
#include "object/privileges.h"
#include "object/starts.h"
#include "resolve/library_path.h"
#include "resolve/plan.h"

#include <stdlib.h>
#include <string.h>

enum {
    KNOWN_FLAGS = BERTH_RUN_ALLOW_PROCESS | BERTH_RUN_FORCE_PROCESS | BERTH_RUN_SIGNALS |
                  BERTH_RUN_FINAL | BERTH_RUN_PREFER_PROCESS | BERTH_RUN_INHERITED
};

static berth_status set_route(struct program *program, enum route route, char *reason) {
    program->route = route;
    free(program->reason);
    program->reason = reason;
    return reason ? BERTH_OK : fail_memory();
}

static const char *shown_name(const struct program *program) {
    return path_for_people(program->driver.options.name);
}

/* Whether an entry point was given for this run alone, and not by a line of berth.ini. An
 * executable refuses such a one. It ignores berth.ini's, which is for the app's shared objects. */
static bool has_own_entry(const struct program *program) {
    const struct setting *entry =
        config_find(&program->context->runtime->config, "app", "entry", 0);
    return program->options.entry || (entry && !entry->line);
}

static bool links_services(const struct plan *plan) {
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct object *object = ((const struct step *)plan->steps.items[i])->module->object;
        if (object && (object->traits & FILE_USES_SERVICES))
            return true;
    }
    return false;
}

/* A library that berth.ini shares keeps the host's libc, and with it the host's environment. */
static const char *shared_reader_of_environment(const struct plan *plan) {
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct module *module = ((const struct step *)plan->steps.items[i])->module;
        if (module->sharing == BERTH_MODULE_SHARED && module->object &&
            !is_runtime_library(module->name) && !is_glibc_library(module->name) &&
            (elf_imports(module_elf(module), "environ") ||
             elf_imports(module_elf(module), "getenv")))
            return module->name;
    }
    return NULL;
}

/* The one call that it allows is program_begin's own. */
static bool is_empty(const struct context *context) {
    lock();
    bool is = !context->modules.count && context->life.calls == 1 && LIST_EMPTY(&context->handles);
    unlock();
    return is;
}

/* If the host outlives an executable, the two must share no state, so the context has to be
 * contained. Sets *reason if it cannot become so. */
static berth_status require_containment(struct program *program, char **reason) {
    if (program->context->containment || (program->options.flags & BERTH_RUN_FINAL))
        return BERTH_OK;
    const char *reader = shared_reader_of_environment(&program->driver.plan);
    if (!is_empty(program->context))
        *reason = strdup("its context is not contained, and has modules already");
    else if (has_preloads())
        *reason = strdup("a preloaded library would not see its calls");
    else if (reader)
        *reason = text_format("the shared library %s would not see its environment", reader);
    else if (containment_check())
        *reason = strdup(berth_error());
    else {
        program->awaits_containment = program->purpose == TO_RUN;
        return BERTH_OK;
    }
    return *reason ? BERTH_OK : fail_memory();
}

static berth_status route_executable(struct program *program) {
    char *reason = NULL;
    if (has_own_entry(program))
        return fail(BERTH_INVALID, "cannot choose an entry point for %s: it is not a shared object",
                    shown_name(program));
    if (program->options.flags & BERTH_RUN_FORCE_PROCESS)
        return set_route(program, ROUTE_PROCESS, strdup("that was asked for"));
    if (program->driver.plan.for_process) {
        program->uses_services = links_services(&program->driver.plan);
        const char *no_paths = object_why_no_paths(program->driver.plan.root->object);
        program->uses_services &= !no_paths;
        return set_route(program, ROUTE_PROCESS,
                         strdup(no_paths ? no_paths : "it is an executable"));
    }
    berth_status status = executable_inspect(&program->driver.plan, &reason);
    if (!status && !reason)
        status = require_containment(program, &reason);
    if (status || reason)
        return status ? status : set_route(program, ROUTE_PROCESS, reason);
    return set_route(
        program, ROUTE_EXECUTABLE,
        strdup(program->uses_services
                   ? "it links a call to berth_service"
                   : "it is a position-independent executable that needs nothing special"));
}

static berth_status choose_route(struct program *program) {
    const struct module *root = program->driver.plan.root;
    const struct step *step = plan_step_of(&program->driver.plan, root);
    bool claimed = step && step->resolution.runner;
    if (root->sharing != BERTH_MODULE_PRIVATE || root->context != program->context)
        return fail(BERTH_BAD_MODULE, "cannot run %s: it is not private to this context",
                    shown_name(program));
    if (!claimed && !root->object)
        return BERTH_OK; /* a thorough plan has noted that it is missing */
    if (!claimed && module_elf(root)->executable)
        return route_executable(program);
    if (program->options.flags & BERTH_RUN_FORCE_PROCESS)
        return fail(BERTH_INVALID, "cannot run %s as a process: it is not an executable",
                    shown_name(program));
    if (claimed && program->context->containment)
        return fail(BERTH_INVALID,
                    "cannot run %s in a contained context: it is not native, and its runtime "
                    "belongs to the process",
                    shown_name(program));
    if (claimed)
        return set_route(program, ROUTE_LOADER,
                         text_format("the loader %s has claimed it", step->resolution.loader));
    berth_status status = set_route(program, ROUTE_LIBRARY, strdup("it is a shared object"));
    return status ? status : program_find_entry(program);
}

static berth_status check_process_allowed(const struct program *program) {
    if (program->route != ROUTE_PROCESS ||
        (program->options.flags &
         (BERTH_RUN_ALLOW_PROCESS | BERTH_RUN_FORCE_PROCESS | BERTH_RUN_PREFER_PROCESS)))
        return BERTH_OK;
    return fail(BERTH_NEEDS_PROCESS, "%s can only run as a process of its own, since %s",
                shown_name(program), program->reason);
}

static void forget_route(struct program *program) {
    free(program->reason);
    free(program->entry);
    program->reason = program->entry = NULL;
}

static berth_status review_plan(struct program *program, berth_status status) {
    struct plan *plan = &program->driver.plan;
    forget_route(program);
    if (status && plan->prefix.count)
        return fail(status, "cannot run the script %s: %s", shown_name(program), berth_error());
    if (!status && (status = choose_route(program)) && plan->steps.count)
        status = plan_note_problem(plan, plan->steps.items[0], status);
    return status;
}

static berth_status review_link(struct program *program, berth_status status) {
    /* Nothing has run yet, and ld.so may manage: it binds lazily, and sizes static TLS to fit. */
    if (status == BERTH_BAD_MODULE && program->route == ROUTE_EXECUTABLE)
        return set_route(program, ROUTE_PROCESS,
                         text_format("it does not link in a context (%.*s)",
                                     (int)strcspn(berth_error(), "\n"), berth_error()));
    bool is_mapped = !status && program->purpose != TO_EXPLAIN;
    return is_mapped && program->instance_form ? program_check_descriptor(program) : status;
}

/* Only a program that runs in the context is linked and added to it. */
static berth_status review(struct driver *driver, enum load_stage stage, berth_status status) {
    struct program *program = CONTAINER_OF(driver, struct program, driver);
    if (stage == LOAD_PLAN)
        status = review_plan(program, status);
    else if (stage == LOAD_LINK)
        status = review_link(program, status);
    if (program->route != ROUTE_PROCESS || !driver->plan.for_process || program->uses_services)
        start_forget();
    driver->stopped = !program_is_in_context(program) || program->awaits_containment;
    return status;
}

berth_status program_begin(struct program *program, berth_context *reference, const char *name,
                           const berth_run_options *options, enum purpose purpose) {
    if (!name || !*name)
        return fail(BERTH_INVALID, "a run needs the name of a program");
    *program = (struct program){
        .purpose = purpose,
        .driver = {
            {.name = name,
             .kind = BERTH_REQUEST_PROGRAM,
             .global = true,
             .thorough = purpose == TO_EXPLAIN,
             .is_trial = purpose == TO_CHECK},
            /* A run constructs the modules itself, inside the frame that exit() returns to. */
            .last = purpose == TO_RUN ? LOAD_COMMIT : LOAD_LINK,
            .review = review}};
    berth_status status =
        read_options(&program->options, sizeof program->options, options, "berth_run_options");
    if (!status && (program->options.flags & ~(uint32_t)KNOWN_FLAGS))
        return fail(BERTH_INVALID, "berth_run_options has unknown flags");
    if (status || (status = context_admit(reference)))
        return status;
    program->context = reference->context;
    program->driver.options.takes_process =
        purpose == TO_RUN && (program->options.flags & BERTH_RUN_FINAL);
    program->driver.options.for_process =
        program->options.flags & (BERTH_RUN_PREFER_PROCESS | BERTH_RUN_FORCE_PROCESS);
    if (!(program->options.flags & BERTH_RUN_INHERITED) &&
        (status = environment_begin(program->context->runtime)))
        context_leave(program->context);
    return status;
}

static berth_status load_contained(struct program *program) {
    struct context *context = program->context;
    program->awaits_containment = false;
    berth_status status = containment_prepare();
    if (status == BERTH_SYSTEM)
        return set_route(program, ROUTE_PROCESS, strdup(berth_error()));
    if (status || (status = containment_begin(context, &(berth_context_options){0})))
        return status;
    context->life.is_contained_for_run = true;
    status = driver_run(&program->driver, context);
    if (status || program->route != ROUTE_EXECUTABLE) {
        driver_drop_batch(&program->driver);
        containment_end(context);
    }
    return status;
}

berth_status program_load(struct program *program) {
    if (!library_path_read(program->context))
        return fail_memory();
    berth_status status = driver_run(&program->driver, program->context);
    if (!status && program->uses_services) {
        program->driver.options.for_process = false;
        status = driver_run(&program->driver, program->context);
    }
    if (!status && program->awaits_containment)
        status = load_contained(program);
    return status || program->purpose == TO_EXPLAIN ? status : check_process_allowed(program);
}

void program_end(struct program *program) {
    bool is_final = program->purpose == TO_RUN && (program->options.flags & BERTH_RUN_FINAL);
    if (!is_final && !(program->options.flags & BERTH_RUN_INHERITED))
        environment_end(program->context->runtime);
    if (program->purpose != TO_RUN)
        library_path_forget(program->context);
    forget_route(program);
    driver_free(&program->driver);
    context_leave(program->context);
}
