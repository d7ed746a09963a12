/* Chooses what TARGET runs, and builds its argv: a [commands] entry, the app's program or a file.
 * It also tells the user what else there is to run when that choice fails. */
#include "app.h"
#include "app_folder.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void set_arguments(struct app *app, const char *const *first) {
    size_t count = count_words(first);
    size_t more = count_words(app->rest);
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
    *(bool *)is_the_apps = !(program->traits & BERTH_TRAIT_SYSTEMS);
}

/* Finds a program of the app's own: one that its loaders find, or a file in its bin/. A name with a
 * slash starts from the app folder. The system's programs do not count. NULL if there is none. */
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

/* Prints a pack's usage. It names neither berth nor its folders, of which the user of a pack need
 * know nothing. */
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
void app_suggest_other_meanings(const struct app *app, berth_status status) {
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
