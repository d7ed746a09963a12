/* berth run: opens the app, chooses its program and runs that, in a context or as a process. With
 * --watch it hands over to watch/watch.c. */
#include "app.h"
#include "commands.h"
#include "options.h"
#include "report.h"
#include "watch/watch.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static void note_thread(const berth_holder *holder, void *has_thread) {
    *(bool *)has_thread |= holder->kind == BERTH_HOLDER_THREAD;
}

static bool is_unloaded(const struct app *app, berth_context *context) {
    if (berth_context_unload(context, berth_runtime_unload_timeout(app->runtime)) == BERTH_OK)
        return true;
    say("%s", berth_error());
    bool has_thread = false;
    berth_context_holders(context, note_thread, &has_thread);
    if (has_thread)
        say("the program leaves threads for the end of its process to stop; --contain would end "
            "them");
    return false;
}

/* libberth may give an executable a contained context unasked, and then returns its crash as a
 * status. The command dies of the same signal, so that its parent sees what a direct start
 * shows. */
static void die_of(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
}

int run_program(const struct app *app) {
    berth_context *context = NULL;
    int code = 0;
    berth_status status = app_open_context(app, &context);
    berth_run_options options = app_run_options(app, context);
    if (!(options.flags & BERTH_RUN_FINAL))
        keep_stderr();
    bool is_contained =
        !status && !(options.flags & BERTH_RUN_FINAL) &&
        berth_context_usage(context, &(berth_usage){sizeof(berth_usage)}) == BERTH_OK;
    if (!status)
        status = berth_context_run(context, app->program, app->argv, &options, &code);
    if (status == BERTH_CRASHED && !is_contained)
        die_of(code - 128);
    if (status == BERTH_CRASHED)
        say("%s", berth_error());
    else if (status)
        code = app_report(app, status);
    else if ((app->options->given & OPTION_CHECK_UNLOAD) && !is_unloaded(app, context))
        code = EXIT_BERTH;
    berth_context_close(context);
    return code;
}

int command_run(const struct options *options) {
    /* It is static, since a context that is still held sends events to it until the exit. */
    static struct app app;
    if (has_conflict(options))
        return EXIT_BERTH;
    if (options->given & (OPTION_CHECK_UNLOAD | OPTION_WATCH | OPTION_CONTAIN | OPTION_TRACE))
        keep_stderr();
    if (options->given & OPTION_WATCH)
        return command_watch(options);
    app.options = options;
    app_start_again(&app);
    int code = app_open(&app, NULL);
    code = code ? code : app_choose_program(&app);
    code = code ? code : run_program(&app);
    app_close(&app);
    return code;
}
