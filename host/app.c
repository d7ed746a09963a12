#include "app.h"

#include "app_folder.h"
#include "launcher.h"
#include "options.h"
#include "report.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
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

static size_t count_words(const char *const *words) {
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

static void locate(struct app *app) {
    app->distrust = app->folder ? app->distrust : app_choose_folder(app);
    app->launcher = app->launcher ? app->launcher : launcher_words(app);
}

/* After a folder, the next word may choose the program. */
void app_start_again(struct app *app) {
    if (app->options->given & ~(unsigned)(OPTION_LIB | OPTION_CONFIG))
        return;
    locate(app);
    size_t count = count_words((const char *const *)app->launcher);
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

static void set_arguments(struct app *app, const char *const *first) {
    size_t count = count_words(first);
    size_t more = count_words((const char *const *)app->rest);
    app->argv = must(calloc(count + more + 1, sizeof *app->argv));
    memcpy(app->argv, first, count * sizeof *first);
    memcpy(app->argv + count, app->rest, more * sizeof *first);
}

static int use_command(struct app *app, const char *name) {
    if (berth_runtime_command(app->runtime, name, &app->command) != BERTH_OK) {
        say("%s", berth_error());
        return EXIT_BERTH;
    }
    app->program = app_program_from_setting(app, "commands", name, app->command[0]);
    set_arguments(app, (const char *const *)app->command);
    return 0;
}

static bool is_command(const struct app *app, const char *word) {
    return word && !strchr(word, '/') && berth_runtime_setting(app->runtime, "commands", word);
}

static void add_command_name(const berth_setting *setting, void *user) {
    char **names = user;
    if (strcmp(setting->section, "commands") != 0)
        return;
    char *longer = must_format("%s%s%s", *names ? *names : "", *names ? ", " : "", setting->key);
    free(*names);
    *names = longer;
}

static char *command_names(const struct app *app) {
    char *names = NULL;
    berth_runtime_settings(app->runtime, add_command_name, &names);
    return names;
}

static void list_commands(const struct app *app) {
    char *names = command_names(app);
    if (names)
        say("the app's commands are: %s", names);
    free(names);
}

static void note_if_the_apps(const berth_resolution *program, void *is_the_apps) {
    *(bool *)is_the_apps = strcmp(program->loader, "system") != 0;
}

/* What its loaders find, or what lies in its bin/; but not one of the system's. */
static char *program_of_app(const struct app *app, const char *name) {
    berth_context *context = NULL;
    bool is_the_apps = false;
    if (!strchr(name, '/') && berth_context_open(app->runtime, NULL, &context) == BERTH_OK)
        is_the_apps |= berth_context_resolve(context, name, BERTH_RESOLVE_PROGRAM, note_if_the_apps,
                                             &is_the_apps) == BERTH_LOADER_FAILED;
    berth_context_close(context);
    if (is_the_apps)
        return must(strdup(name));
    char *path = must_format("%s/%s%s", app->folder, strchr(name, '/') ? "" : "bin/", name);
    if (access(path, F_OK) == 0)
        return path;
    free(path);
    return NULL;
}

/* Whoever runs a pack need know nothing of berth, or of its folders. */
static int explain_pack(const struct app *app) {
    const char *word = app->rest[0];
    bool asks = word && (!strcmp(word, "--help") || !strcmp(word, "-h"));
    char *names = command_names(app);
    FILE *out = asks ? stdout : stderr;
    if (word && !asks)
        fprintf(out, "%s: there is no command '%s'\n", app->pack_name, word);
    fprintf(out, "Usage: %s COMMAND [ARGUMENT...]\n", app->pack_name);
    if (names)
        fprintf(out, "The commands are: %s\n", names);
    free(names);
    if (asks)
        exit(EXIT_SUCCESS);
    return word && *word != '-' ? EXIT_NOT_FOUND : EXIT_BERTH;
}

static int use_default_program(struct app *app) {
    const char *name = berth_runtime_setting(app->runtime, "app", "program");
    if (name) {
        app->program = app_program_from_setting(app, "app", "program", name);
        set_arguments(app, (const char *[]){name, NULL});
        return 0;
    }
    bool has_word = app->rest[0] && app->rest[0][0] != '-';
    if (has_word && app->names_folder && (app->program = program_of_app(app, app->rest[0]))) {
        set_arguments(app, (const char *[]){*app->rest++, NULL});
        return 0;
    }
    if (app->pack_name)
        return explain_pack(app);
    if (has_word)
        say("%s has no command '%s', and no [app] program", app->folder, app->rest[0]);
    else
        say("nothing to run: name a program, or set [app] program in %s/berth.ini", app->folder);
    list_commands(app);
    return has_word ? EXIT_NOT_FOUND : EXIT_BERTH;
}

const char *app_chosen_command(const struct app *app) {
    const char *word = app->names_folder ? app->rest[0] : app->target;
    return is_command(app, word) ? word : NULL;
}

void app_replace_program(struct app *app, const char *const *words, size_t count) {
    const char *const *rest = app->argv ? app->argv + 1 : (const char *const *)app->rest;
    size_t more = count_words(rest);
    const char **argv = must(calloc(count + more + 1, sizeof *argv));
    memcpy(mempcpy(argv, words, count * sizeof *argv), rest, more * sizeof *argv);
    free(app->argv);
    free(app->program);
    app->argv = argv;
    app->program = must(strdup(words[0]));
}

void app_rename_program(struct app *app, const char *name) {
    int folder = (int)(basename(app->argv[0]) - app->argv[0]);
    app->argv[0] = app->other_name = must_format("%.*s%s", folder, app->argv[0], name);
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

int app_choose_program(struct app *app) {
    const char *command = app_chosen_command(app);
    app->rest += command && app->names_folder;
    if (command)
        return use_command(app, command);
    if (!app->target)
        return use_default_program(app);
    app->may_mean_command = !strchr(app->target, '/');
    app->program = must(strdup(app->target));
    set_arguments(app, (const char *[]){app->target, NULL});
    return 0;
}

static void note_program(const berth_resolution *resolution, void *is_found) {
    if (resolution->depth == 0)
        *(bool *)is_found = resolution->path != NULL;
}

/* Whether the name led to a program, so that what has failed is something that it needs. */
static bool program_exists(const struct app *app) {
    berth_context *context = NULL;
    bool is_found = false;
    if (berth_context_open(app->runtime, NULL, &context) == BERTH_OK)
        berth_context_explain(context, app->program, NULL, note_program, &is_found);
    berth_context_close(context);
    return is_found;
}

/* A bare name that leads nowhere may have been meant as a folder or a command. */
static void suggest_other_meanings(const struct app *app, berth_status status) {
    bool is_folder = has_settings(app->target);
    char *commands = status == BERTH_NOT_FOUND ? command_names(app) : NULL;
    if ((is_folder || commands) && !program_exists(app)) {
        if (is_folder)
            say("to run the app in that folder, write %s/", app->target);
        if (commands)
            list_commands(app);
    }
    free(commands);
}

static const char *option_for_context(const struct options *options) {
    return options->given & OPTION_CHECK_UNLOAD ? "--check-unload"
           : options->given & OPTION_CONTAIN    ? "--contain"
           : options->given & OPTION_CONTEXT    ? "--context"
                                                : NULL;
}

bool has_conflict(const struct options *options) {
    bool has = (options->given & OPTION_PROCESS) && option_for_context(options);
    if (has)
        say("%s needs a context, so it cannot go with --process", option_for_context(options));
    return has;
}

int app_report(const struct app *app, berth_status status) {
    if (status == BERTH_NEEDS_PROCESS)
        say("%s needs a context, but %s",
            option_for_context(app->options) ? option_for_context(app->options)
                                             : "[context] contained",
            berth_error());
    else
        say("%s", berth_error());
    if (app->runtime_needed)
        say("this program needs the .NET runtime %s", app->runtime_needed);
    if (app->may_mean_command)
        suggest_other_meanings(app, status);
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
