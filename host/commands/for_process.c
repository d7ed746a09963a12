/* berth --for-process: the hidden subcommand that a launcher's words call. The audit module of a
 * program that runs as a process uses it to "find" a library or to "start" another program. The
 * start of a pack comes here too, and goes on in packed.c. */
#include "app.h"
#include "commands.h"
#include "launcher.h"
#include "options.h"
#include "report.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

/* These must match bootstrap/run/audit/audit.h, which is no public header. */
enum {
    ANSWER_DESCRIPTOR = 3,
    ANSWER_IS_PATH = 0,
    ANSWER_IS_BYTES = 3,
    ANSWER_IS_NOTHING = 4
};

/* A library of the system's gets no answer. It is left to ld.so, which also knows who is asking. */
static void write_answer(const berth_resolution *found, void *user) {
    int *status = user;
    if (found->traits & BERTH_TRAIT_SYSTEMS)
        return;
    FILE *answer = must(fdopen(ANSWER_DESCRIPTOR, "w"));
    fwrite(found->bytes ? found->bytes : found->path, 1,
           found->bytes ? found->byte_count : strlen(found->path), answer);
    *status = found->bytes ? ANSWER_IS_BYTES : ANSWER_IS_PATH;
    if (ferror(answer) | fclose(answer))
        *status = EXIT_BERTH;
}

/* Returns the answer's status. dlerror can report only ld.so's own words, so a loader's error is
 * printed here. */
static int find(berth_context *context, const char *name) {
    int answer = ANSWER_IS_NOTHING;
    /* The audit module starts this process with all signals blocked. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    berth_status status = berth_context_resolve(context, name, 0, write_answer, &answer);
    if (!status || status == BERTH_NOT_FOUND || (status == BERTH_BAD_MODULE && strchr(name, '/')))
        return answer;
    say("%s", berth_error());
    return EXIT_BERTH;
}

static int start(const struct app *app, berth_context *context) {
    berth_run_options options = {sizeof options,
                                 BERTH_RUN_FORCE_PROCESS | BERTH_RUN_FINAL | BERTH_RUN_INHERITED,
                                 .launcher = (const char *const *)app->launcher};
    return app_report(app, berth_context_run(context, app->rest[1],
                                             (const char *const *)app->rest + 2, &options, NULL));
}

int command_for_process(char **argv) {
    static struct options options;
    static struct app app;
    berth_context *context = NULL;
    if (!launcher_read(&app, &options, argv) || !app.rest[0] || !app.rest[1])
        return EXIT_BERTH;
    if (!strcmp(app.rest[0], PACKED_APP) || !strcmp(app.rest[0], PACKED_PROGRAM))
        return command_packed(&app);
    int code = app_open(&app, NULL);
    if (code)
        return code;
    berth_status status = berth_context_open(app.runtime, NULL, &context);
    if (status)
        code = app_report(&app, status);
    else if (strcmp(app.rest[0], "find") == 0)
        code = find(context, app.rest[1]);
    else
        code = start(&app, context);
    berth_context_close(context);
    app_close(&app);
    return code;
}
