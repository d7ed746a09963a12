/* Turns the command's options into libberth's options for a run, and reports a run that has
 * failed. */
#include "app.h"
#include "options.h"
#include "report.h"

#include <string.h>

/* The option that has asked for a context, or NULL. */
static const char *option_for_context(const struct options *options) {
    if (options->given & OPTION_CHECK_UNLOAD)
        return "--check-unload";
    if (options->given & OPTION_MEMORY_LIMIT)
        return "--memory-limit";
    if (options->given & OPTION_CONTAIN)
        return "--contain";
    return options->given & OPTION_CONTEXT ? "--context" : NULL;
}

bool has_conflict(const struct options *options) {
    bool has = (options->given & OPTION_PROCESS) && option_for_context(options);
    if (has)
        say("%s needs a context, so it cannot go with --process", option_for_context(options));
    return has;
}

int app_report(const struct app *app, berth_status status) {
    const char *option = option_for_context(app->options);
    if (status == BERTH_NEEDS_PROCESS)
        say("%s needs a context, but %s", option ? option : "[context] contained or memory_limit",
            berth_error());
    else
        say("%s", berth_error());
    if (app->runtime_needed)
        say("this program needs the .NET runtime %s", app->runtime_needed);
    if (app->may_mean_command)
        app_suggest_other_meanings(app, status);
    return exit_status_for(status);
}

berth_context_options app_context_options(const struct app *app, const char *name) {
    return (berth_context_options){sizeof(berth_context_options),
                                   app->options->given & OPTION_CONTAIN ? BERTH_CONTEXT_CONTAINED
                                                                        : 0,
                                   name, app->options->memory_limit};
}

berth_status app_open_context(const struct app *app, berth_context **out) {
    berth_context_options options = app_context_options(app, basename(app->program));
    return berth_context_open_with(app->runtime, &options, out);
}

static void note_context_key(const berth_setting *setting, void *has_one) {
    *(bool *)has_one |= setting->line && strcmp(setting->section, "context") == 0;
}

/* The flags that choose between a context and a process. berth_context_usage succeeds only for a
 * contained context, which is how one is recognized here. */
static uint32_t flags_for_way(const struct app *app, berth_context *context) {
    bool has_context_keys = false;
    berth_runtime_settings(app->runtime, note_context_key, &has_context_keys);
    if (app->options->given & OPTION_PROCESS)
        return BERTH_RUN_FORCE_PROCESS | BERTH_RUN_FINAL;
    if ((app->options->given & OPTION_CHECK_UNLOAD) || !context ||
        berth_context_usage(context, &(berth_usage){sizeof(berth_usage)}) == BERTH_OK)
        return 0;
    if (app->options->given & OPTION_CONTEXT)
        return BERTH_RUN_FINAL;
    /* Only in a context does --watch learn of the files that the program opens itself. */
    bool wants_context = has_context_keys || (app->options->given & OPTION_WATCH);
    return BERTH_RUN_FINAL | (wants_context ? BERTH_RUN_ALLOW_PROCESS : BERTH_RUN_PREFER_PROCESS);
}

berth_run_options app_run_options(const struct app *app, berth_context *context) {
    uint32_t flags = flags_for_way(app, context) | BERTH_RUN_SIGNALS;
    if (app->options->given & OPTION_WATCH)
        flags &= ~(uint32_t)BERTH_RUN_FINAL;
    return (berth_run_options){sizeof(berth_run_options), flags,
                               .launcher = (const char *const *)app->launcher};
}
