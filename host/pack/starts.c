/* Lists the starts from TARGET and the app's own settings, and asks berth_context_explain how each
 * would run. Taking a start adds its files to the tree, and composes the words that will start
 * it. */
#include "starts.h"

#include "dotnet.h"
#include "excludes.h"
#include "libraries.h"
#include "output.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct explained {
    struct start *start;
    bool is_found;
};

static void describe_start(const berth_resolution *found, void *user) {
    struct explained *explained = user;
    struct start *start = explained->start;
    if (found->depth || !(explained->is_found = found->path && found->route))
        return;
    start->path = found->bytes ? NULL : must(strdup(found->path));
    start->is_process = strcmp(found->route, "process") == 0;
    start->is_claimed = strcmp(found->route, "loader") == 0;
    start->is_systems = found->traits & BERTH_TRAIT_SYSTEMS;
    for (const char *const *word = found->script_words; word && *word; word++)
        strings_add(&start->script_words, strdup(*word));
    if (start->script_words.count)
        start->script = start->script_words.items[start->script_words.count - 1];
}

/* A library that is missing may be one that is left to the system, so that is judged later. */
static void add_start(struct pack *pack, struct starts *starts, const char *command,
                      const char *program) {
    starts->items = must(reallocarray(starts->items, starts->count + 1, sizeof *starts->items));
    struct start *start = &starts->items[starts->count++];
    *start = (struct start){must(strdup(command)), must(strdup(program))};
    struct explained explained = {start};
    berth_run_options options = app_run_options(pack->app, pack->context);
    berth_status status =
        berth_context_explain(pack->context, program, &options, describe_start, &explained);
    if (status && (status != BERTH_NOT_FOUND || !explained.is_found))
        exit(app_report(pack->app, status));
}

static void note_command(const berth_setting *setting, void *names) {
    if (strcmp(setting->section, "commands") == 0)
        strings_add(names, strdup(setting->key));
}

/* The program of a command, or NULL if a variable hides it. A command's variables are expanded
 * where the pack runs, so they need not be set here. */
static char *program_of_command(const struct app *app, const char *name) {
    char **words = NULL;
    if (berth_runtime_command(app->runtime, name, &words) != BERTH_OK &&
        (berth_split_words(berth_runtime_setting(app->runtime, "commands", name), &words) !=
             BERTH_OK ||
         strstr(words[0], "${"))) {
        say("the program of the command '%s' is found only where the pack runs, since it has a "
            "variable",
            name);
        free(words);
        return NULL;
    }
    char *program = app_program_from_setting(app, "commands", name, words[0]);
    free(words);
    return program;
}

static void add_command(struct pack *pack, struct starts *starts, const char *name) {
    char *program = program_of_command(pack->app, name);
    if (program && !is_excluded(pack, basename(program), program))
        add_start(pack, starts, name, program);
    free(program);
}

static void add_apps_starts(struct pack *pack, struct starts *starts) {
    const struct app *app = pack->app;
    struct strings commands = {0};
    const char *name = berth_runtime_setting(app->runtime, "app", "program");
    char *program = name ? app_program_from_setting(app, "app", "program", name) : NULL;
    if (program)
        add_start(pack, starts, "", program);
    berth_runtime_settings(app->runtime, note_command, &commands);
    for (size_t i = 0; i < commands.count; i++) {
        if (app_has_own_setting(app, "commands", commands.items[i]))
            add_command(pack, starts, commands.items[i]);
        free(commands.items[i]);
    }
    free(commands.items);
    free(program);
}

static char *in_path_but_no_pack(const char *name) {
    struct stat status;
    for (const char *at = getenv("PATH"); at && *(at += strspn(at, ":")); at += strcspn(at, ":")) {
        char *path = must_format("%.*s/%s", (int)strcspn(at, ":"), at, name);
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            !is_pack(path))
            return path;
        free(path);
    }
    return NULL;
}

static void note_if_pack(const berth_resolution *found, void *is) {
    *(bool *)is = found->path && !found->bytes && is_pack(found->path);
}

void pass_over_packs(const struct pack *pack, char **program) {
    bool is = false;
    berth_context_resolve(pack->context, *program, BERTH_RESOLVE_PROGRAM, note_if_pack, &is);
    if (!is)
        return;
    char *other = strchr(*program, '/') ? NULL : in_path_but_no_pack(*program);
    if (!other)
        give_up(EXIT_BERTH, "%s is a pack already; name the program that it was made from",
                *program);
    free(*program);
    *program = other;
}

/* With a recording, words after a folder are its arguments, and the pack is still the whole app. */
static bool is_whole_app(const struct app *app) {
    return !app->target && (!app->rest[0] || (app->options->given & OPTION_RECORD));
}

struct starts find_starts(struct pack *pack) {
    struct app *app = pack->app;
    struct starts starts = {0};
    if (is_whole_app(app)) {
        starts.takes_commands = true;
        add_apps_starts(pack, &starts);
        if (starts.count || app->names_folder)
            return starts;
    }
    const char *command = app_chosen_command(app);
    if (command && !app_has_own_setting(app, "commands", command))
        give_up(EXIT_BERTH, "the command '%s' is not the app's; put it into the app's berth.ini",
                command);
    if (command) {
        app->rest += app->names_folder;
        starts = (struct starts){.takes_commands = true, .command = command};
        add_command(pack, &starts, command);
        return starts;
    }
    int code = app_choose_program(app);
    if (code)
        exit(code);
    pass_over_packs(pack, &app->program);
    add_start(pack, &starts, "", app->program);
    return starts;
}

/* Takes a file, and adds its place to the start's words. The place is that of the name it was found
 * under, even for a link, since a program may care about its name. */
static void add_file_word(struct pack *pack, struct start *start, const char *path) {
    tree_take_file(pack, path)->is_code = true;
    char *named = must(in_real_folder(path));
    char *place = place_of(pack, named);
    buffer_add_word(&start->words, TAG_PLACE, place);
    free(place);
    free(named);
}

static bool is_script(const char *word) {
    char magic[2] = "";
    FILE *file = strchr(word, '/') ? fopen(word, "re") : NULL;
    bool is = file && fread(magic, 1, sizeof magic, file) == sizeof magic &&
              !memcmp(magic, "#!", sizeof magic);
    if (file)
        fclose(file);
    return is;
}

static void take_claimed(struct pack *pack, const struct start *start) {
    if (has_suffix(start->path, ".dll") || has_suffix(start->path, ".exe"))
        take_dotnet_program(pack, start->path);
    else if (pack->takes_app_folder)
        pack->needs_loaders = true;
    else
        give_up(EXIT_BERTH,
                "%s is run by a loader, so it can be packed only with the app folder that has that",
                start->program);
}

void take_start(struct pack *pack, struct start *start) {
    pack->starts_context |= !start->is_process;
    if (start->is_claimed)
        take_claimed(pack, start);
    const struct pack_entry *entry =
        start->is_claimed ? NULL : take_program(pack, start->program, !start->is_process);
    if (start->path)
        add_file_word(pack, start, start->path);
    else if (entry)
        buffer_add_word(&start->words, TAG_PLACE, entry->place);
    if (start->script && start->path && strcmp(basename(start->path), "env") == 0)
        say("%s leaves it to env to find its interpreter, which is not packed", start->script);
    for (size_t i = 0; i < start->script_words.count; i++)
        if (is_script(start->script_words.items[i]))
            add_file_word(pack, start, start->script_words.items[i]);
        else
            buffer_add_word(&start->words, TAG_WORD, start->script_words.items[i]);
}
