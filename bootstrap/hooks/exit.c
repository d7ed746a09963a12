#include "exit.h"

#include "base/macros.h"
#include "context/exit.h"
#include "context/exit_handlers.h"
#include "context/frame.h"
#include "context/modules.h"
#include "image/hook.h"
#include "image/module.h"

#include <unistd.h>

static int add_handler(const struct module *caller, enum handler_kind kind, any_function function,
                       void *argument) {
    return exit_handler_add(context_answering_for(caller, function), kind, function, argument) ? 0
                                                                                               : -1;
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
    {0},
};
