/* Compares the change times of files with a given time. It looks at the old version's modules,
 * which include those that the program has opened itself, and at code that the process can load
 * only once. */
#include "stale.h"

#include "app.h"
#include "report.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum {
    COARSEST_TICK_SECONDS = 2
};

struct survey {
    berth_context *context;
    struct timespec since;
    bool found;
};

bool has_changed(const char *path, struct timespec since) {
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return false;
    return status.st_ctime != since.tv_sec ? status.st_ctime > since.tv_sec
                                           : status.st_ctim.tv_nsec > since.tv_nsec;
}

/* Only these can be checked by their path. A loader's own kind of file cannot be judged without the
 * request that led to it. */
static bool is_library_or_source(const char *path) {
    return fnmatch("*.@(c|cc|cpp|cxx|so*(.+([0-9])))", path, FNM_EXTMATCH) == 0;
}

static void note_unreadable(const berth_resolution *module, void *user) {
    if (module->depth == 0 && !module->path && module->problems[0]) {
        say("%s", module->problems[0]);
        ((struct survey *)user)->found = true;
    }
}

static void examine_module(const berth_module_info *module, void *user) {
    struct survey *survey = user;
    if (is_library_or_source(module->path) && has_changed(module->path, survey->since))
        berth_context_explain(survey->context, module->path, NULL, note_unreadable, survey);
}

/* It uses the old version's runtime, since another runtime's [environment] would disturb the old
 * version as it runs. */
bool has_broken_module(const struct app *app, berth_context *context, struct timespec since) {
    /* File times lag by up to a tick, and looking at one file too many does no harm. */
    struct survey survey = {.since.tv_sec = since.tv_sec - COARSEST_TICK_SECONDS};
    if (berth_context_open(app->runtime, NULL, &survey.context) == BERTH_OK)
        berth_context_modules(context, examine_module, &survey);
    berth_context_close(survey.context);
    return survey.found;
}

static void note_if_changed(struct survey *survey, const char *path) {
    if (survey->found || !has_changed(path, survey->since))
        return;
    say("%s is loaded once for each process", short_path(path));
    survey->found = true;
}

static void examine_shared(const berth_resolution *module, void *survey) {
    if (module->sharing == BERTH_MODULE_SHARED)
        note_if_changed(survey, module->path);
}

static void examine_loader(const berth_setting *setting, void *survey) {
    if (strncmp(setting->section, "loader ", strlen("loader ")) != 0 ||
        strcmp(setting->key, "module") != 0 || !strpbrk(setting->value, "./"))
        return;
    char *path = path_in_setting(setting, setting->value);
    note_if_changed(survey, path);
    free(path);
}

bool has_stale_code(const struct app *app, berth_context *context, struct timespec since) {
    struct survey survey = {.since = since};
    berth_runtime_settings(app->runtime, examine_loader, &survey);
    berth_context_explain(context, app->program, NULL, examine_shared, &survey);
    return survey.found;
}
