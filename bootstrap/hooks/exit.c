/* These hooks only translate libc's calls. context/exit.c decides what an exit ends, and
 * context/exit_handlers.c keeps each context's handlers. */
#include "exit.h"

#include "base/macros.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/exit_handlers.h"
#include "context/frame.h"
#include "context/modules.h"
#include "image/hook.h"
#include "image/module.h"

#include <unistd.h>

/* As in glibc, a handler belongs to the module that contains the address `in_module`. */
static int add_handler(const struct module *caller, const void *in_module, enum handler_kind kind,
                       any_function function, void *argument) {
    struct context *context = context_answering_for(caller, function);
    modules_begin_reading(context);
    bool added = exit_handler_add(context, context_module_at(context, (uintptr_t)in_module), kind,
                                  function, argument);
    modules_end_reading(context);
    return added ? 0 : -1;
}

/* A module's last destructor calls this, to run the module's exit handlers. The context comes from
 * the frame and not from a thunk, since every module imports this name and would need one. */
static void hook_cxa_finalize(const void *in_module) {
    struct context *context = innermost_frame() ? innermost_frame()->context : NULL;
    if (!context)
        return;
    modules_begin_reading(context);
    const struct module *module = context_module_at(context, (uintptr_t)in_module);
    modules_end_reading(context);
    if (module)
        exit_handlers_run_of(context, module);
}

static _Noreturn void hook_exit(const struct module *caller, int status) {
    context_exit(caller->context, (struct ending){.code = status});
}

static _Noreturn void hook_abrupt_exit(int status) {
    context_exit(NULL, (struct ending){.code = status, .abrupt = true});
}

static _Noreturn void hook_quick_exit(const struct module *caller, int status) {
    hook_abrupt_exit(exit_handlers_run_quick(caller->context, status).code);
}

/* atexit() arrives here too, with no argument. */
static int hook_cxa_atexit(const struct module *caller, any_function function, void *argument,
                           const void *in_module) {
    return add_handler(caller, in_module, argument ? HANDLER_OBJECT : HANDLER_PLAIN, function,
                       argument);
}

static int hook_atexit(const struct module *caller, any_function function) {
    return add_handler(caller, as_address(function), HANDLER_PLAIN, function, NULL);
}

static int hook_on_exit(const struct module *caller, any_function function, void *argument) {
    return add_handler(caller, NULL, HANDLER_STATUS, function, argument);
}

static int hook_at_quick_exit(const struct module *caller, any_function function) {
    return add_handler(caller, as_address(function), HANDLER_QUICK, function, NULL);
}

/* libc's daemon ends the parent with _exit, past the hook, and the parent would be the host. So the
 * hook forks first, and leaves the real call to the child. */
static int hook_daemon(int keep_folder, int keep_streams) {
    pid_t child = frame_for_exit() && !run_is_final() ? fork() : 0;
    if (child > 0)
        hook_abrupt_exit(0);
    return child < 0 ? -1 : daemon(keep_folder, keep_streams);
}

void exit_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PASSING("exit", hook_exit),
        WITH_CALLER("quick_exit", hook_quick_exit,
                    .flags = HOOK_LEAVES_NOTHING | HOOK_FOR_ANY_VERSION),
        PASSING("__cxa_atexit", hook_cxa_atexit),
        PASSING("atexit", hook_atexit),
        PASSING("on_exit", hook_on_exit),
        PASSING("__cxa_at_quick_exit", hook_at_quick_exit),
        PASSING("at_quick_exit", hook_at_quick_exit),
        PLAIN("__cxa_finalize", hook_cxa_finalize),
    };
    hooks_add(table, rows, COUNT(rows));
}

/* A contained context needs none of these, since berth catches the system calls of its libc. */
void ordinary_exit_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PLAIN("_exit", hook_abrupt_exit),
        PLAIN("_Exit", hook_abrupt_exit),
        PLAIN("daemon", hook_daemon),
    };
    hooks_add(table, rows, COUNT(rows));
}
