/* Takes the route that program.c has chosen. In a context, the constructors and the entry point run
 * inside a frame that exit() jumps back to. `conclude` runs the exit handlers before that jump, and
 * `end_run` restores the host's state after it. */
#include "run.h"

#include "arch/calls.h"
#include "arguments.h"
#include "audit_rows.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "contain/containment.h"
#include "context/construction.h"
#include "context/context.h"
#include "context/events.h"
#include "context/exit.h"
#include "context/exit_handlers.h"
#include "context/frame.h"
#include "context/holds.h"
#include "context/main_thread.h"
#include "context/resource.h"
#include "context/thread_tasks.h"
#include "entry.h"
#include "environment.h"
#include "executable.h"
#include "float_state.h"
#include "glibc/shelter.h"
#include "glibc/streams.h"
#include "hooks/getopt.h"
#include "hooks/variables.h"
#include "image/initializers.h"
#include "image/module.h"
#include "launch.h"
#include "load/driver.h"
#include "process.h"
#include "program.h"
#include "resolve/plan.h"
#include "services/registry.h"
#include "services/services.h"
#include "services/shutdown.h"
#include "shutdown_signals.h"
#include "signals/outside.h"
#include "signals/stack_hooks.h"

#include <alloca.h>
#include <pthread.h>
#include <stdatomic.h>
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
    uint64_t mark;             /* exit handlers after this one are the run's */
    int code;                  /* of the entry point */
    struct float_state floats; /* the host's */
    int cancellation;          /* the host's state */
    berth_status status;       /* of a failure before the entry point */
};

static bool is_final(const struct run *run) {
    return run->program->options.flags & BERTH_RUN_FINAL;
}

static void destroy_instance(struct frame *frame) {
    instance_destroy(&CONTAINER_OF(frame, struct run, frame)->instance);
}

static int call_entry(struct run *run) {
    if (run->program->route == ROUTE_EXECUTABLE)
        jump_to_entry(run->module->base + module_elf(run->module)->header->e_entry);
    if (run->program->instance_form)
        return instance_run(&run->instance, run->arguments);
    void *entry = module_symbol(run->module, run->program->entry, NULL);
    return ((int (*)(int, char **, char **))as_function(entry))(
        run->arguments.count, run->arguments.words, context_environment(run->context));
}

static void call_library(void *run) {
    ((struct run *)run)->code = call_entry(run);
}

/* A return from the entry point goes through context_exit too. That keeps a forked child from
 * returning into the host's code. */
static OUT_OF_LINE void construct_and_call(struct run *run) {
    uint64_t began = trace_start(run->context->runtime);
    berth_status status = context_construct(run->module, run->arguments);
    trace(run->context->runtime, run->context, began, "construct: %s", run->module->name);
    if (status == BERTH_EXITED && !run->context->life.stop)
        context_exit(run->context, last_ending());
    if ((run->status = status))
        return;
    run->mark = exit_handlers_mark();
    cancellation_restore(run->cancellation);
    if (run->program->route == ROUTE_EXECUTABLE)
        call_entry(run);
    call_main(run->context, call_library, run);
    context_exit(run->context, (struct ending){.code = run->code});
}

/* Has the kernel extend the stack now. It checks RLIMIT_STACK only as a stack grows, so the gap
 * that `start` leaves then does not count against a limit that the program lowers. */
static OUT_OF_LINE void grow_stack(size_t size) {
    *(volatile char *)alloca(size + 1) = 0;
}

/* exit() leaves the program's frames alive for its other threads, while the host goes on using the
 * same stack. So the program starts some way down, where the host's later calls do not reach. */
static void start(void *run) {
    enum {
        GAP = 256 << 10
    };
    size_t room = ((struct run *)run)->context->containment ? 0 : stack_room() / 16;
    volatile char *gap = alloca((room < GAP ? room : GAP) + 1);
    *gap = 0;
    grow_stack(4 * (room < GAP ? room : GAP));
    construct_and_call(run);
    *gap = 1;
}

/* Runs the exit handlers. An executable ends as a process does, so its destructors run now too. A
 * shared object's wait for the unload. */
static struct ending run_exit_work(struct run *run, struct ending ending) {
    struct context *context = run->context;
    bool whole = run->program->route == ROUTE_EXECUTABLE;
    if (!guarded(context, instance_destroy, &run->instance))
        ending = last_ending();
    if (whole && !ending.abrupt)
        thread_tasks_run(context);
    if (!ending.abrupt)
        ending = whole ? exit_handlers_run_ahead(context, ending.code)
                       : exit_handlers_run_since(context, run->mark, ending.code);
    if (ending.abrupt)
        exit_handlers_drop_since(context, whole ? 0 : run->mark);
    if (whole && ending.abrupt) {
        context_skip_destructors(context);
    } else if (whole) {
        context_run_destructors(context);
        ending = exit_handlers_run_all(context, ending.code);
    }
    return ending;
}

static void conclude(struct frame *frame) {
    struct run *run = CONTAINER_OF(frame, struct run, frame);
    frame->before_jump = NULL;
    cancellation_off();
    struct services *services = services_if_made(run->context);
    if (services)
        shutdown_conclude(services);
    frame->ending = run_exit_work(run, frame->ending);
    if (run->program->route != ROUTE_EXECUTABLE)
        variables_detach(run->context);
    if (!frame->ending.abrupt && run->context->containment)
        run->context->containment->flush(run->context);
    if (!frame->ending.abrupt)
        streams_flush();
}

/* Gives the host back what the run has changed. It is also called if the thread is cancelled. */
static void end_run(void *argument) {
    struct run *run = argument;
    struct context *context = run->context;
    cancellation_off();
    shutdown_signals_end(context);
    /* An exit() on one of the context's own threads stops it, but is the program's normal end. */
    if (run->frame.ending.is_stop && context->life.stop != STOPPED_BY_EXIT)
        run->status = context_check_running(context);
    else if (run->frame.ending.is_stop)
        run->status = BERTH_OK;
    if (context->containment)
        outside_set_program(context, false);
    if (run->program->route == ROUTE_EXECUTABLE && context->containment)
        containment_end_program(context, run->frame.ending.code);
    else if (run->program->route == ROUTE_EXECUTABLE)
        context_add_hold(context, "the process, which its program has taken over", NULL);
    resources_after_jump(context);
    signal_stack_restore(context);
    if (!is_final(run) && !context->containment) {
        program_name_end();
        float_state_restore(run->floats);
    }
    free(run->instance.tables);
}

static void call_program(struct run *run) {
    run->frame = (struct frame){.context = run->context,
                                .restores_mask = !is_final(run),
                                .is_run = true,
                                .before_jump = conclude,
                                .before_process_ends = is_final(run) ? destroy_instance : NULL};
    run->mark = exit_handlers_mark();
    if (run->context->containment && (run->program->options.flags & BERTH_RUN_SIGNALS))
        outside_set_program(run->context, true);
    pthread_cleanup_push(end_run, run);
    if ((run->program->options.flags & BERTH_RUN_SIGNALS) && !shutdown_signals_begin(run->context))
        run->status = fail_memory();
    else
        frame_call(&run->frame, start, run);
    pthread_cleanup_pop(1);
}

static berth_status begin_library(struct run *run) {
    berth_status status =
        run->program->instance_form ? instance_prepare(&run->instance, run->module) : BERTH_OK;
    if (status)
        free(run->instance.tables);
    else
        options_begin(run->context);
    return status;
}

static berth_status begin_executable(struct run *run) {
    lock();
    run->context->modules.executable = run->module;
    unlock();
    return executable_begin(run->module, run->arguments, run->started_as);
}

static berth_status take_route(struct run *run, int *exit_code) {
    enum route route = run->program->route;
    if (route == ROUTE_PROCESS)
        return process_run(run->program, run->arguments.words, exit_code);
    if (route == ROUTE_LOADER)
        return launch_run(run->program, run->arguments, exit_code);
    run->floats = float_state_current();
    bool is_contained = run->context->containment;
    if (is_contained)
        program_begin_contained(run->context, run->arguments);
    else
        program_name_begin(run->arguments.words[0]);
    berth_status status = route == ROUTE_LIBRARY ? begin_library(run) : begin_executable(run);
    if (status && !is_contained)
        program_name_end();
    if (status)
        return status;
    call_program(run);
    /* An executable's status is cut to eight bits, as its parent would see it. */
    *exit_code = route == ROUTE_LIBRARY ? run->frame.ending.code : run->frame.ending.code & 0xff;
    return run->status;
}

/* The path that exec would have been given. For a script that is the last word of the prefix. */
static const char *path_for_exec(const struct run *run) {
    const struct plan *plan = &run->program->driver.plan;
    if (plan->prefix.count)
        return run->arguments.words[plan->prefix.count - 2];
    return strchr(plan->options->name, '/') ? plan->options->name : plan->root->object->path;
}

/* Loads the program and copies its arguments. One that runs in the context is part of that by now,
 * so the driver is freed, which closes its files before it starts. */
static berth_status prepare(struct run *run, const char *const *argv) {
    struct program *program = run->program;
    berth_status status = program_load(program);
    status = status ? status : inheritance_begin(program);
    status = status ? status : arguments_copy(program, argv, &run->arguments);
    if (!status && program->route == ROUTE_EXECUTABLE)
        run->started_as = path_for_exec(run);
    run->module = program->driver.root;
    if (program_is_in_context(program))
        driver_free(&program->driver);
    return status;
}

const struct resource run_resource = {RESOURCE_STATE(atomic_bool)};

static bool set_has_run(struct context *context, bool has_run) {
    return atomic_exchange((atomic_bool *)resource_use(context, &run_resource), has_run);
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
    trace(context->runtime, context, began, "load: %s runs %s, since %s",
          run->program->driver.options.name, ways[run->program->route], run->program->reason);
    began = trace_start(context->runtime);
    status = take_route(run, exit_code);
    bool as_process = run->program->route == ROUTE_PROCESS;
    if (status && as_process)
        set_has_run(context, false); /* it never started */
    if (!status && as_process && *exit_code < 0)
        return fail(
            BERTH_SYSTEM,
            "%s has run, but its status is lost: the host ignores SIGCHLD, or waits for any child",
            run->program->driver.options.name);
    if (!status)
        trace(context->runtime, context, began, "run: status %d", *exit_code);
    return status;
}

static void end_program(void *program) {
    program_end(program);
}

berth_status program_run(struct program *program, const char *const *argv, int *exit_code) {
    struct run run = {
        .program = program, .context = program->context, .cancellation = cancellation_off()};
    volatile berth_status status = BERTH_OK;
    pthread_cleanup_push(end_program, program);
    status = run_once(&run, argv, exit_code);
    pthread_cleanup_pop(1);
    cancellation_restore(run.cancellation);
    return status;
}
