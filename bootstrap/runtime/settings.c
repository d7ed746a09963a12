/* Chooses the ini files and variables that config/ reads for a runtime, and judges whether the app
 * folder can be trusted. The public functions that show the resulting settings are here too. */
#include "settings.h"

#include "base/error.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/string_set.h"
#include "base/text.h"
#include "config.h"
#include "context/events.h"
#include "context/runtime.h"
#include "object/starts.h"
#include "run/environment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_FILE BERTH_SYSCONFDIR "/berth/berth.ini"

/* A folder is distrusted if another user could have put settings or modules in it. NULL if it is
 * trusted. */
static const char *reason_to_distrust(const berth_runtime_options *options,
                                      const struct stat *folder) {
    if ((options->flags & BERTH_RUNTIME_DISTRUST_WRITABLE) && (folder->st_mode & S_IWOTH))
        return "it is world-writable";
    if ((options->flags & BERTH_RUNTIME_DISTRUST_FOREIGN) && folder->st_uid != 0 &&
        folder->st_uid != geteuid())
        return "it belongs to another user";
    return NULL;
}

static berth_status judge_folder(berth_runtime *runtime, const berth_runtime_options *options,
                                 const char *folder, const char *file) {
    struct stat status;
    start_depends_on(folder);
    start_depends_on(file);
    if (stat(folder, &status) != 0 || (errno = ENOTDIR, !S_ISDIR(status.st_mode)))
        return fail(BERTH_BAD_CONFIG, "cannot use %s as the app folder: %m", folder);
    const char *reason = reason_to_distrust(options, &status);
    if (!reason || (options->config_file && is_same_file(options->config_file, file)))
        return BERTH_OK;
    runtime->distrust = text_format("passing over the settings and modules in %s, since %s; "
                                    "to use them, name the folder, or give -c or -L",
                                    folder, reason);
    if (!runtime->distrust)
        return fail_memory();
    if (!options->config_file && access(file, F_OK) == 0)
        runtime_tell(runtime, NULL, BERTH_EVENT_NOTICE, runtime->distrust, 0);
    return BERTH_OK;
}

/* Leaves *path alone if the user has no folder for settings. False if memory ran out. This file
 * uses secure_getenv throughout, so that a set-uid host takes no settings from the environment. */
static bool find_user_file(char **path) {
    const char *base = secure_getenv("XDG_CONFIG_HOME");
    const char *home = secure_getenv("HOME");
    if (base && base[0] == '/')
        return (*path = text_format("%s/berth/berth.ini", base)) != NULL;
    if (home && home[0] == '/')
        return (*path = text_format("%s/.config/berth/berth.ini", home)) != NULL;
    return true;
}

/* Gives the host the config's notices, and notes the folders that this start depends on. A
 * remembered start (object/starts.h) reads no settings, so it would neither repeat a notice nor
 * guess a path anew. A start with either is therefore not remembered. */
static void pass_on_findings(berth_runtime *runtime) {
    struct config *config = &runtime->config;
    const struct setting *path = NULL;
    if (config->has_guessed || config->notices)
        start_forget();
    for (size_t i = 0; (path = config_find(config, "search", "path", i)); i++)
        start_depends_on(path->value);
    for (char *rest = config->notices, *line = NULL; rest && (line = strtok_r(rest, "\n", &rest));)
        runtime_tell(runtime, NULL, BERTH_EVENT_NOTICE, line, 0);
}

static berth_status load(berth_runtime *runtime, const struct config_sources *sources) {
    const char *files[] = {sources->app_file, sources->user_file, sources->system_file};
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i])
            runtime_tell(runtime, NULL, BERTH_EVENT_INPUT, files[i], 0);
    if (config_load(&runtime->config, sources)) {
        pass_on_findings(runtime);
        return BERTH_OK;
    }
    return runtime->config.error ? fail(BERTH_BAD_CONFIG, "%s", runtime->config.error)
                                 : fail_memory();
}

static berth_status load_layers(berth_runtime *runtime, const berth_runtime_options *options,
                                const char *folder, const char *app_file) {
    bool personal = options->flags & BERTH_RUNTIME_USER_SETTINGS;
    char *user_file = NULL;
    if (personal && !find_user_file(&user_file))
        return fail_memory();
    if (options->config_file || runtime->distrust)
        app_file = options->config_file;
    berth_status status =
        load(runtime, &(struct config_sources){.app_folder = folder,
                                               .paths = options->paths,
                                               .properties = options->properties,
                                               .entry = options->entry,
                                               .path_variable =
                                                   personal ? secure_getenv("BERTH_PATH") : NULL,
                                               .app_file = app_file,
                                               .app_file_required = options->config_file != NULL,
                                               .user_file = user_file,
                                               .is_packed = options->flags & BERTH_RUNTIME_PACKED,
                                               .variable = environment_original,
                                               .system_file = personal ? SYSTEM_FILE : NULL});
    free(user_file);
    return status;
}

static bool add_folder(struct list *folders, struct string_set *seen, char *folder) {
    const char *first = string_set_add(seen, folder);
    return first && (first != folder || list_push(folders, folder));
}

/* Makes the search path: each `path` once, and then the app folder unless it is distrusted. */
static bool list_folders(berth_runtime *runtime) {
    const struct config *config = &runtime->config;
    const struct setting *path = NULL;
    struct string_set seen = {0};
    bool whole = true;
    for (size_t i = 0; whole && (path = config_find(config, "search", "path", i)); i++)
        whole = add_folder(&runtime->folders, &seen, path->value);
    if (whole && config->app_folder && !runtime->distrust)
        whole = add_folder(&runtime->folders, &seen, config->app_folder);
    string_set_free(&seen);
    return whole;
}

berth_status runtime_read_settings(berth_runtime *runtime, const berth_runtime_options *options) {
    char *folder = options->app_folder ? config_absolute_path(NULL, options->app_folder) : NULL;
    char *file = folder ? config_absolute_path(folder, "berth.ini") : NULL;
    berth_status status = BERTH_OK;
    if (options->app_folder)
        status = file ? judge_folder(runtime, options, folder, file)
                      : fail_system("cannot find the app folder");
    status = status ? status : load_layers(runtime, options, folder, file);
    free(folder);
    free(file);
    return status || list_folders(runtime) ? status : fail_memory();
}

void berth_runtime_settings(berth_runtime *runtime,
                            void (*visit)(const berth_setting *setting, void *user), void *user) {
    static const char *const sections[] = {"app",         "search",   CONFIG_LOADER_PREFIX,
                                           "context",     "commands", "properties",
                                           "environment", "pack"};
    for (size_t s = 0; runtime && visit && s < COUNT(sections); s++)
        for (size_t i = 0; i < runtime->config.count; i++) {
            const struct setting *each = runtime->config.settings[i];
            if (*each->key && starts_with(each->section, sections[s]))
                visit(&(berth_setting){sizeof(berth_setting), each->section, each->key, each->value,
                                       each->origin, each->line},
                      user);
        }
}

const char *berth_runtime_setting(berth_runtime *runtime, const char *section, const char *key) {
    return runtime && section && key && *key ? config_value(&runtime->config, section, key) : NULL;
}

int berth_runtime_unload_timeout(berth_runtime *runtime) {
    return runtime ? runtime->config.unload_timeout_ms : 0;
}

berth_status berth_parse_size(const char *text, size_t *size) {
    if (!text || !size)
        return fail(BERTH_INVALID, "berth_parse_size was given a NULL argument");
    return config_parse_size(text, size)
               ? BERTH_OK
               : fail(BERTH_INVALID, "'%s' is not " CONFIG_SIZE_FORM, text);
}
