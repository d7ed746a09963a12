/* Opens and closes an app's runtime, with the folder that app_folder.c chooses. The rest of app.h
 * is in app_program.c, app_run.c and app_settings.c. */
#include "app.h"

#include "app_folder.h"
#include "launcher.h"
#include "options.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void on_event(const berth_event *event, void *user) {
    const struct app *app = user;
    if (event->kind == BERTH_EVENT_INPUT)
        app->on_input(event->text);
    else
        say("%s%s", event->kind == BERTH_EVENT_TRACE ? "trace " : "", event->text);
}

static uint32_t wanted_events(const struct app *app) {
    return (app->is_quiet ? 0 : BERTH_EVENT_BIT(BERTH_EVENT_NOTICE)) |
           (app->on_input ? BERTH_EVENT_BIT(BERTH_EVENT_INPUT) : 0) |
           (app->options->given & OPTION_TRACE ? BERTH_EVENT_BIT(BERTH_EVENT_TRACE) : 0);
}

bool app_lacks_target(const struct app *app) {
    bool lacks = app->target && strchr(app->target, '/') && access(app->target, F_OK) != 0;
    if (lacks)
        say("cannot find %s: %m", app->target);
    return lacks;
}

static void locate(struct app *app) {
    app->distrust = app->folder ? app->distrust : app_choose_folder(app);
    app->launcher = app->launcher ? app->launcher : launcher_words(app);
}

/* The key of a start is the launcher's words and TARGET. After a folder it has the next word too,
 * since that may choose the program. */
void app_start_again(struct app *app) {
    if (app->options->given & ~(unsigned)(OPTION_LIB | OPTION_CONFIG))
        return;
    locate(app);
    size_t count = count_words(app->launcher);
    const char **key =
        memcpy(must(calloc(count + 3, sizeof *key)), app->launcher, count * sizeof *key);
    key[count] = app->options->operands[0];
    key[count + 1] = app->names_folder ? app->rest[0] : NULL;
    berth_start_again(key, (const char *const *)app->rest);
    free(key);
}

/* No images are cached, so that the program finds no descriptors of berth's open. */
int app_open(struct app *app, berth_runtime *predecessor) {
    const struct options *options = app->options;
    locate(app);
    /* options_parse has left room for this one more path. */
    options->paths[options->path_count] = app->program_folder;
    uint32_t flags = app->distrust | BERTH_RUNTIME_NO_CACHE;
    if (!(flags & BERTH_RUNTIME_PACKED))
        flags |= BERTH_RUNTIME_USER_SETTINGS;
    if (options->given & OPTION_NO_LOADERS)
        flags |= BERTH_RUNTIME_NO_LOADERS;
    berth_status status =
        berth_runtime_open(&(berth_runtime_options){.size = sizeof(berth_runtime_options),
                                                    .flags = flags,
                                                    .events = wanted_events(app),
                                                    .app_folder = app->folder,
                                                    .config_file = options->config,
                                                    .paths = options->paths,
                                                    .properties = options->properties,
                                                    .entry = options->entry,
                                                    .predecessor = predecessor,
                                                    .on_event = on_event,
                                                    .user = app},
                           &app->runtime);
    if (!status)
        return 0;
    struct stat folder;
    if ((stat(app->folder, &folder) != 0 || !S_ISDIR(folder.st_mode)) && app_lacks_target(app))
        return EXIT_NOT_FOUND;
    say("%s", berth_error());
    return EXIT_BERTH;
}

void app_close(struct app *app) {
    berth_runtime_close(app->runtime);
    for (char **word = app->launcher; word && *word; word++)
        free(*word);
    free(app->launcher);
    free(app->program_folder);
    free(app->folder);
    free(app->program);
    free(app->argv);
    free(app->command);
    free(app->other_name);
}
