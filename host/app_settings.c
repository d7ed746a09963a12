/* Answers the questions about a setting that depend on the ini file it comes from: where its path
 * starts, and whether it is the app's own. */
#include "app.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

char *path_in_setting(const berth_setting *setting, const char *path) {
    const char *slash = path[0] == '/' || !setting->line ? NULL : strrchr(setting->origin, '/');
    return must_format("%.*s%s", slash ? (int)(slash + 1 - setting->origin) : 0, setting->origin,
                       path);
}

struct origin_search {
    const char *section;
    const char *key;
    const char *name;
    char *path;
};

static void match_origin(const berth_setting *setting, void *user) {
    struct origin_search *search = user;
    if (!search->path && strcmp(setting->section, search->section) == 0 &&
        !strcasecmp(setting->key, search->key))
        search->path = path_in_setting(setting, search->name);
}

/* A bare name is left to the loaders. */
char *app_program_from_setting(const struct app *app, const char *section, const char *key,
                               const char *name) {
    struct origin_search search = {section, key, name, NULL};
    if (strchr(name, '/'))
        berth_runtime_settings(app->runtime, match_origin, &search);
    return search.path ? search.path : must(strdup(name));
}

struct own_search {
    const char *section;
    const char *key;
    struct stat file;
    bool is_found;
};

static void match_own(const berth_setting *setting, void *user) {
    struct own_search *search = user;
    struct stat file;
    search->is_found |= setting->line &&
                        (!search->section || !strcmp(setting->section, search->section)) &&
                        (!search->key || !strcasecmp(setting->key, search->key)) &&
                        stat(setting->origin, &file) == 0 && file.st_dev == search->file.st_dev &&
                        file.st_ino == search->file.st_ino;
}

bool app_has_own_setting(const struct app *app, const char *section, const char *key) {
    struct own_search search = {section, key};
    char *file = must_format("%s/berth.ini", app->folder);
    if (stat(app->options->config ? app->options->config : file, &search.file) == 0)
        berth_runtime_settings(app->runtime, match_own, &search);
    free(file);
    return search.is_found;
}
