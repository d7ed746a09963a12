/* exit() and its handlers. */
#include "hooks.h"

#include "program.h"

#include <stdlib.h>
#include <unistd.h>

enum handler_kind {
    HANDLER_PLAIN,  /* atexit */
    HANDLER_STATUS, /* on_exit */
    HANDLER_OBJECT, /* the destructor of a static C++ object */
    HANDLER_QUICK   /* at_quick_exit */
};

struct exit_handler {
    struct exit_handler *earlier;
    uint64_t serial;
    enum handler_kind kind;
    any_function function;
    void *argument;
    int status;
};

static _Atomic uint64_t serials;

static int add_handler(const struct module *caller, enum handler_kind kind, any_function function,
                       void *argument) {
    struct context *context = context_answering_for(caller, function);
    struct exit_handler *handler = malloc(sizeof *handler);
    if (!handler)
        return -1;
    lock();
    *handler =
        (struct exit_handler){context->exit_handlers, ++serials, kind, function, argument, 0};
    context->exit_handlers = handler;
    unlock();
    return 0;
}

uint64_t exit_handlers_mark(void) {
    return serials;
}

static struct exit_handler *take_latest(struct context *context, uint64_t mark) {
    lock();
    struct exit_handler *handler = context->exit_handlers;
    if (handler && handler->serial > mark)
        context->exit_handlers = handler->earlier;
    else
        handler = NULL;
    unlock();
    return handler;
}

static void call_handler(void *argument) {
    const struct exit_handler *handler = argument;
    if (handler->kind == HANDLER_STATUS)
        ((void (*)(int, void *))handler->function)(handler->status, handler->argument);
    else
        ((void (*)(void *))handler->function)(handler->argument);
}

void exit_handlers_drop_since(struct context *context, uint64_t mark) {
    for (struct exit_handler *handler; (handler = take_latest(context, mark));)
        free(handler);
}

/* quick_exit runs its own handlers and no others, and exit the reverse. */
static struct ending run_handlers(struct context *context, uint64_t mark, int status, bool quick) {
    struct ending ending = {.code = status};
    for (struct exit_handler *handler; !ending.abrupt && (handler = take_latest(context, mark));) {
        handler->status = ending.code;
        if ((handler->kind == HANDLER_QUICK) == quick && !guarded(context, call_handler, handler))
            ending = this_thread.ending;
        free(handler);
    }
    exit_handlers_drop_since(context, mark);
    return ending;
}

struct ending exit_handlers_run_all(struct context *context, int status) {
    return run_handlers(context, 0, status, false);
}

struct ending exit_handlers_run_since(struct context *context, uint64_t mark, int status) {
    lock();
    uint64_t limit = serials;
    for (const struct exit_handler *handler = context->exit_handlers;
         handler && handler->serial > mark; handler = handler->earlier)
        if (handler->kind != HANDLER_OBJECT)
            limit = handler->serial - 1;
    unlock();
    return run_handlers(context, limit, status, false);
}

static _Noreturn void jump_out(struct frame *frame, struct ending ending) {
    frame->ending = ending;
    if (frame->before_jump)
        frame->before_jump(frame);
    if (frame->restores_mask && frame->context)
        signals_leave_handlers(frame->context);
    siglongjmp(frame->jump, 1);
}

/* A forked child must not go on with the host's code, and neither must any thread that the host
 * has not asked to come back from exit(). */
void context_exit(struct context *context, struct ending ending) {
    struct frame *frame = frame_of_this_process();
    bool in_team = frame && openmp_team_is_in_the_way(frame->context);
    if (frame && !in_team && !(ending.abrupt && run_is_final()))
        jump_out(frame, ending);
    if (frame && !in_team)
        run_destroy_instance();
    if (ending.abrupt)
        _exit(ending.code);
    if (in_team || (!this_thread.frame && getpid() == recorded_process())) {
        ending = exit_handlers_run_all(context, ending.code);
        runtime_tell(context->runtime, context, BERTH_EVENT_EXIT, "", ending.code);
    }
    exit(ending.code);
}

static _Noreturn void hook_exit(const struct module *caller, int status) {
    context_exit(caller->context, (struct ending){.code = status});
}

static _Noreturn void hook_abrupt_exit(int status) {
    context_exit(NULL, (struct ending){.code = status, .abrupt = true});
}

static _Noreturn void hook_quick_exit(const struct module *caller, int status) {
    hook_abrupt_exit(run_handlers(caller->context, 0, status, true).code);
}

/* atexit() arrives here too, with no argument. */
static int hook_cxa_atexit(const struct module *caller, any_function function, void *argument) {
    return add_handler(caller, argument ? HANDLER_OBJECT : HANDLER_PLAIN, function, argument);
}

static int hook_atexit(const struct module *caller, any_function function) {
    return add_handler(caller, HANDLER_PLAIN, function, NULL);
}

static int hook_on_exit(const struct module *caller, any_function function, void *argument) {
    return add_handler(caller, HANDLER_STATUS, function, argument);
}

static int hook_at_quick_exit(const struct module *caller, any_function function) {
    return add_handler(caller, HANDLER_QUICK, function, NULL);
}

/* The real one ends the parent from inside libc. */
static int hook_daemon(int keep_folder, int keep_streams) {
    pid_t child = frame_of_this_process() && !run_is_final() ? fork() : 0;
    if (child > 0)
        hook_abrupt_exit(0);
    return child < 0 ? -1 : daemon(keep_folder, keep_streams);
}

static int hook_start_main(int (*main_function)(int, char **, char **)) {
    run_executable_main(main_function);
}

const struct hook exit_hooks[] = {
    WITH_CALLER("exit", hook_exit),
    PLAIN("_exit", hook_abrupt_exit),
    PLAIN("_Exit", hook_abrupt_exit),
    WITH_CALLER("quick_exit", hook_quick_exit),
    WITH_CALLER("__cxa_atexit", hook_cxa_atexit),
    WITH_CALLER("atexit", hook_atexit),
    WITH_CALLER("on_exit", hook_on_exit),
    WITH_CALLER("__cxa_at_quick_exit", hook_at_quick_exit),
    WITH_CALLER("at_quick_exit", hook_at_quick_exit),
    PLAIN("daemon", hook_daemon),
    IN_EXECUTABLES("__libc_start_main", hook_start_main),
    {0},
};
