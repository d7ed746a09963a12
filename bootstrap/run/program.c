/* From a program's name to the way that it runs. */
#include "program.h"

#include <stdlib.h>
#include <string.h>

enum {
    KNOWN_FLAGS =
        BERTH_RUN_ALLOW_PROCESS | BERTH_RUN_FORCE_PROCESS | BERTH_RUN_SIGNALS | BERTH_RUN_FINAL
};

berth_status program_init(struct program *program, const char *name,
                          const berth_run_options *options) {
    *program =
        (struct program){.load = {.name = name, .kind = BERTH_REQUEST_PROGRAM, .global = true}};
    if (!name || !*name)
        return fail(BERTH_INVALID, "a run needs the name of a program");
    berth_status status =
        read_options(&program->options, sizeof program->options, options, "berth_run_options");
    if (!status && (program->options.flags & ~(uint32_t)KNOWN_FLAGS))
        return fail(BERTH_INVALID, "berth_run_options has unknown flags");
    return status;
}

static berth_status set_route(struct program *program, enum route route, char *reason) {
    program->route = route;
    free(program->reason);
    program->reason = reason;
    return reason ? BERTH_OK : fail_memory();
}

static const char *shown_name(const struct program *program) {
    return path_for_people(program->load.name);
}

/* [app] entry is for the app's shared objects; one given for this run alone must not be lost. */
static bool has_own_entry(const struct program *program) {
    const struct setting *entry =
        config_find(&program->plan.context->runtime->config, "app", "entry", 0);
    return program->options.entry || (entry && !entry->line);
}

static berth_status route_executable(struct program *program) {
    char *reason = NULL;
    if (has_own_entry(program))
        return fail(BERTH_INVALID, "cannot choose an entry point for %s: it is not a shared object",
                    shown_name(program));
    if (program->options.flags & BERTH_RUN_FORCE_PROCESS)
        return set_route(program, ROUTE_PROCESS, strdup("that was asked for"));
    berth_status status = executable_inspect(&program->plan, &reason);
    if (status || reason)
        return status ? status : set_route(program, ROUTE_PROCESS, reason);
    return set_route(program, ROUTE_EXECUTABLE,
                     strdup("it is a position-independent executable that needs nothing special"));
}

static berth_status choose_route(struct program *program) {
    const struct module *root = program->plan.root;
    const struct step *step = plan_step_of(&program->plan, root);
    bool claimed = step && step->resolution.runner;
    if (root->sharing != BERTH_MODULE_PRIVATE || root->context != program->plan.context)
        return fail(BERTH_BAD_MODULE, "cannot run %s: it is not private to this context",
                    shown_name(program));
    if (!claimed && !root->object)
        return BERTH_OK; /* a thorough plan has noted that it is missing */
    if (!claimed && module_elf(root)->executable)
        return route_executable(program);
    if (program->options.flags & BERTH_RUN_FORCE_PROCESS)
        return fail(BERTH_INVALID, "cannot run %s as a process: it is not an executable",
                    shown_name(program));
    if (claimed)
        return set_route(program, ROUTE_LOADER,
                         text_format("the loader %s has claimed it", step->resolution.loader));
    berth_status status = set_route(program, ROUTE_LIBRARY, strdup("it is a shared object"));
    return status ? status : program_find_entry(program);
}

berth_status program_plan(struct program *program, struct context *context) {
    struct plan *plan = &program->plan;
    berth_status status = plan_build(plan, context, &program->load);
    if (status && plan->prefix.count)
        return fail(status, "cannot run the script %s: %s", shown_name(program), berth_error());
    if (!status && (status = choose_route(program)) && plan->steps.count)
        status = plan_note_problem(plan, plan->steps.items[0], status);
    return status;
}

static berth_status link_program(struct program *program) {
    berth_status status = plan_link(&program->plan);
    /* Nothing has run yet, and ld.so may manage: it binds lazily, and sizes static TLS to fit. */
    if (status == BERTH_BAD_MODULE && program->route == ROUTE_EXECUTABLE)
        return set_route(program, ROUTE_PROCESS,
                         text_format("it does not link in a context (%.*s)",
                                     (int)strcspn(berth_error(), "\n"), berth_error()));
    return !status && program->instance_form ? program_check_descriptor(program) : status;
}

static berth_status check_permission(const struct program *program) {
    if (program->route != ROUTE_PROCESS ||
        (program->options.flags & (BERTH_RUN_ALLOW_PROCESS | BERTH_RUN_FORCE_PROCESS)))
        return BERTH_OK;
    return fail(BERTH_NEEDS_PROCESS, "%s can only run as a process of its own, since %s",
                shown_name(program), program->reason);
}

berth_status program_prepare(struct program *program, struct context *context) {
    berth_status status = program_plan(program, context);
    if (!status && program->route == ROUTE_EXECUTABLE && program->wants_process_state &&
        !(program->has_process_state = executable_claim_process()))
        status = set_route(program, ROUTE_PROCESS,
                           strdup("another executable is running in this process"));
    if (!status && (program->route == ROUTE_LIBRARY || program->route == ROUTE_EXECUTABLE))
        status = link_program(program);
    return status ? status : check_permission(program);
}

void program_clear(struct program *program) {
    if (program->has_process_state)
        executable_release_process();
    program->has_process_state = false;
    plan_free(&program->plan);
    free(program->reason);
    free(program->entry);
    program->reason = program->entry = NULL;
}

berth_status berth_context_check(berth_context *reference, const char *name,
                                 const berth_run_options *options) {
    struct program program;
    berth_status status = program_init(&program, name, options);
    if (status || (status = context_admit(reference)))
        return status;
    status = program_prepare(&program, reference->context);
    program_clear(&program);
    context_leave(reference->context);
    return status;
}
