/* Running a program on the caller's thread, and ending the run as exit() ends a process. */
#include "program.h"

#include "hooks/hooks.h"
#include "image/copies.h"
#include "services/services.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct run {
    struct frame frame;
    struct program *program;
    struct context *context;
    struct module *module;
    struct arguments arguments;
    const char *started_as; /* the path that exec would have been given */
    struct instance instance;
    uint64_t mark;       /* exit handlers after this one are the run's */
    berth_status status; /* of a failure before the entry point */
};

static struct run *current_run(void) {
    const struct frame *frame = this_thread.frame;
    while (frame && !frame->run)
        frame = frame->outer;
    return frame ? frame->run : NULL;
}

static bool is_final(const struct run *run) {
    return run->program->options.flags & BERTH_RUN_FINAL;
}

bool run_is_final(void) {
    const struct run *run = current_run();
    return run && is_final(run);
}

void run_destroy_instance(void) {
    struct run *run = current_run();
    if (run)
        instance_destroy(&run->instance);
}

void run_executable_main(int (*main_function)(int, char **, char **)) {
    struct run *run = current_run();
    char **environment = *(char ***)copies_current(&environ);
    errno = 0;
    int code = main_function(run->arguments.count, run->arguments.words, environment);
    context_exit(run->context, (struct ending){.code = code});
}

static int call_entry(struct run *run) {
    if (run->program->route == ROUTE_EXECUTABLE)
        jump_to_entry(run->module->base + module_elf(run->module)->header->e_entry);
    if (run->program->instance_form)
        return instance_run(&run->instance, run->arguments);
    void *entry = module_symbol(run->module, run->program->entry, NULL);
    return ((int (*)(int, char **, char **))as_function(entry))(run->arguments.count,
                                                                run->arguments.words, environ);
}

/* Returning from the entry point is exit() too, which keeps a forked child from the host's code. */
static void start(void *argument) {
    struct run *run = argument;
    uint64_t began = trace_start(run->context->runtime);
    berth_status status = context_construct(run->module, run->arguments);
    trace(run->context->runtime, run->context, began, "construct: %s", run->module->name);
    if (status == BERTH_EXITED)
        context_exit(run->context, this_thread.ending);
    if ((run->status = status))
        return;
    run->mark = exit_handlers_mark();
    context_exit(run->context, (struct ending){.code = call_entry(run)});
}

/* An executable's destructors expect its streams and its environment, so they cannot wait for the
 * unload; unless threads are still running, which exit() would have ended. */
static struct ending run_exit_work(struct run *run, struct ending ending) {
    struct context *context = run->context;
    bool whole =
        run->program->route == ROUTE_EXECUTABLE && (is_final(run) || !context_has_threads(context));
    if (!guarded(context, instance_destroy, &run->instance))
        ending = this_thread.ending;
    if (whole && !ending.abrupt)
        duties_run(context);
    if (!ending.abrupt)
        ending = whole ? exit_handlers_run_all(context, ending.code)
                       : exit_handlers_run_since(context, run->mark, ending.code);
    if (ending.abrupt)
        exit_handlers_drop_since(context, whole ? 0 : run->mark);
    if (whole && ending.abrupt)
        context_skip_destructors(context);
    else if (whole)
        context_run_destructors(context);
    return ending;
}

static void conclude(struct frame *frame) {
    struct run *run = frame->run;
    frame->before_jump = NULL;
    shutdown_conclude(run->context);
    frame->ending = run_exit_work(run, frame->ending);
    if (run->program->route != ROUTE_EXECUTABLE)
        variables_detach(run->context);
    if (!frame->ending.abrupt)
        streams_flush();
}

static berth_status call_program(struct run *run, int *exit_code) {
    struct context *context = run->context;
    run->frame = (struct frame){context, .restores_mask = !is_final(run), run, conclude};
    run->mark = exit_handlers_mark();
    if (run->program->options.flags & BERTH_RUN_SIGNALS)
        shutdown_signals_begin(context);
    frame_call(&run->frame, start, run);
    shutdown_signals_end(context);
    signals_leave_handlers(context);
    signal_stack_restore(context);
    *exit_code = run->frame.ending.code;
    return run->status;
}

static berth_status run_library(struct run *run, int *exit_code) {
    bool parses = run->context->traits & TRAIT_PARSES_OPTIONS;
    berth_status status =
        run->program->instance_form ? instance_prepare(&run->instance, run->module) : BERTH_OK;
    if (!status) {
        struct option_state options =
            parses ? options_begin(run->context) : (struct option_state){0};
        status = call_program(run, exit_code);
        if (parses)
            options_end(options);
    }
    free(run->instance.tables);
    return status;
}

static berth_status run_executable(struct run *run, int *exit_code) {
    lock();
    run->context->executable = run->module;
    unlock();
    berth_status status =
        executable_begin(run->module, run->arguments, run->started_as, is_final(run));
    if (status)
        return status;
    status = call_program(run, exit_code);
    *exit_code &= 0xff; /* as its parent would see it */
    if (is_final(run))
        context_add_hold(run->context, "the process, which its program has taken over", NULL);
    else
        executable_end(run->context, run->frame.ending.abrupt);
    return status;
}

static berth_status take_route(struct run *run, int *exit_code) {
    enum route route = run->program->route;
    if (route == ROUTE_PROCESS)
        return process_run(run->program, run->arguments.words, exit_code);
    if (route == ROUTE_LOADER)
        return launch_run(run->program, run->arguments, exit_code);
    program_name_begin(run->arguments.words[0]);
    berth_status status =
        route == ROUTE_LIBRARY ? run_library(run, exit_code) : run_executable(run, exit_code);
    if (!is_final(run))
        program_name_end();
    return status;
}

static const char *path_for_exec(const struct run *run) {
    const struct plan *plan = &run->program->plan;
    if (plan->prefix.count)
        return run->arguments.words[plan->prefix.count - 2];
    return strchr(plan->load->name, '/') ? plan->load->name : plan->root->object->path;
}

/* A program in the context is then part of it, and its files are closed before it starts. */
static berth_status prepare(struct run *run, const char *const *argv) {
    struct program *program = run->program;
    berth_status status = BERTH_OK;
    for (bool stale = true; stale && !status;) {
        program_clear(program);
        status = program_prepare(program, run->context);
        stale = false;
        if (!status && (program->route == ROUTE_LIBRARY || program->route == ROUTE_EXECUTABLE))
            status = plan_commit(&program->plan, &stale);
    }
    status = status ? status : arguments_copy(program, argv, &run->arguments);
    if (!status && program->route == ROUTE_EXECUTABLE)
        run->started_as = path_for_exec(run);
    run->module = program->plan.root;
    if (program->route == ROUTE_LIBRARY || program->route == ROUTE_EXECUTABLE)
        plan_free(&program->plan);
    return status;
}

static bool set_has_run(struct context *context, bool has_run) {
    lock();
    bool before = context->has_run;
    context->has_run = has_run;
    unlock();
    return before;
}

static berth_status run_once(struct run *run, const char *const *argv, int *exit_code) {
    static const char *const ways[] = {"in a context", "in a context", "as a process",
                                       "through its loader"};
    struct context *context = run->context;
    uint64_t began = trace_start(context->runtime);
    if (set_has_run(context, true))
        return fail(BERTH_INVALID, "this context has run a program already; open or reset one");
    berth_status status = prepare(run, argv);
    if (status) {
        set_has_run(context, false);
        return status;
    }
    trace(context->runtime, context, began, "load: %s runs %s, since %s", run->program->load.name,
          ways[run->program->route], run->program->reason);
    began = trace_start(context->runtime);
    status = take_route(run, exit_code);
    bool as_process = run->program->route == ROUTE_PROCESS;
    if (status && as_process)
        set_has_run(context, false); /* it never started */
    if (!status && as_process && *exit_code < 0)
        return fail(
            BERTH_SYSTEM,
            "%s has run, but its status is lost: the host ignores SIGCHLD, or waits for any child",
            run->program->load.name);
    if (!status)
        trace(context->runtime, context, began, "run: status %d", *exit_code);
    return status;
}

berth_status berth_context_run(berth_context *reference, const char *name, const char *const *argv,
                               const berth_run_options *options, int *exit_code) {
    struct program program;
    int code = 0;
    berth_status status = program_init(&program, name, options);
    if (status || (status = context_admit(reference)))
        return status;
    struct run run = {.program = &program, .context = reference->context};
    program.wants_process_state = true;
    if (!(status = environment_begin(run.context->runtime))) {
        status = run_once(&run, argv, &code);
        if (!is_final(&run))
            environment_end(run.context->runtime);
    }
    program_clear(&program);
    context_leave(run.context);
    if (exit_code && !status)
        *exit_code = code;
    return status;
}
