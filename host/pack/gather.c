/* Directs the making of a pack; gather() at the end has the steps in order. It finds what the pack
 * runs, fixes where files will lie, and has the other parts fill the tree. It then composes the
 * note, whose command starts the program either directly or through a packed berth. */
#include "gather.h"

#include "advice.h"
#include "app_folder.h"
#include "excludes.h"
#include "glibc.h"
#include "includes.h"
#include "launcher.h"
#include "libraries.h"
#include "mirror.h"
#include "own_files.h"
#include "ownership.h"
#include "places.h"
#include "privacy.h"
#include "record.h"
#include "report.h"
#include "starts.h"
#include "tree.h"

#include <argz.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_whole_folder_meant(const struct app *app, const struct starts *starts) {
    if (app->names_folder)
        return true;
    return has_trusted_settings(app->folder) &&
           (starts->takes_commands || !starts->items->is_systems);
}

/* Without an app folder, the root is the program's prefix, so that its ../lib and ../share fit. */
static char *root_of_lone(const struct app *app, const struct start *start) {
    const char *file = NULL;
    if (start)
        file = start->script ? start->script : start->path;
    char *real = file ? real_path(file) : NULL;
    char *folder = real ? folder_of_path(real) : real_path(app->folder);
    free(real);
    if (strcmp(basename(folder), "bin") != 0 && strcmp(basename(folder), "sbin") != 0)
        return folder;
    char *above = folder_of_path(folder);
    free(folder);
    return above;
}

static char *name_for(const struct app *app, const struct starts *starts) {
    static const char suffixes[][8] = {".c", ".cc", ".cpp", ".cxx", ".so", ".dll", ".exe"};
    const char *own =
        starts->takes_commands ? berth_runtime_setting(app->runtime, "app", "name") : NULL;
    const char *program =
        starts->count && !*starts->items->command ? starts->items->program : "app";
    const char *chosen = starts->command ? starts->command : own;
    char *name = must(strndup(basename(chosen ? chosen : program), NAME_MAX - 8));
    for (size_t i = 0; i < COUNT(suffixes); i++)
        if (has_suffix(name, suffixes[i]))
            name[strlen(name) - strlen(suffixes[i])] = '\0';
    if (name[strspn(name, ".")])
        return name;
    free(name);
    return must(strdup("app"));
}

struct search_places {
    const struct pack *pack;
    struct buffer words;
};

static void add_search_place(struct search_places *places, const char *folder) {
    char *real = realpath(folder, NULL);
    char *place = real ? place_of(places->pack, real) : NULL;
    if (place && tree_find(places->pack, place))
        buffer_add_word(&places->words, TAG_SEARCH_PLACE, place);
    free(place);
    free(real);
}

static void add_search_setting(const berth_setting *setting, void *places) {
    if (!strcmp(setting->section, "search") && !strcmp(setting->key, "path"))
        add_search_place(places, setting->value);
}

static struct buffer search_places_of(const struct pack *pack) {
    struct search_places places = {pack};
    berth_runtime_settings(pack->app->runtime, add_search_setting, &places);
    if (pack->takes_app_folder || (pack->app->target && strchr(pack->app->target, '/')))
        add_search_place(&places, pack->app->folder);
    return places.words;
}

static void add_option(struct buffer *words, const char *option, enum tag tag, const char *value) {
    buffer_add_word(words, TAG_WORD, option);
    buffer_add_word(words, tag, value);
}

static char *settings_file(const struct app *app) {
    return app->options->config ? must(strdup(app->options->config))
                                : must_format("%s/berth.ini", app->folder);
}

/* The place to name as the app folder. An app without [app] name is called after its folder, which
 * has another name in the pack. So if anything can ask for the app's name, this is a link with the
 * folder's original name. */
static char *app_folder_place(struct pack *pack, bool has_ini) {
    const struct app *app = pack->app;
    char *file = settings_file(app);
    struct buffer text = has_ini ? read_whole(file) : (struct buffer){0};
    char *real = real_path(app->folder);
    bool is_asked = (pack->traits & BERTH_TRAIT_USES_SERVICES) ||
                    (text.bytes && strstr(text.bytes, "APP_NAME"));
    const char *root = tree_add_folder(pack, place_of(pack, pack->root))->place;
    char *place = is_asked && real[1] && !berth_runtime_setting(app->runtime, "app", "name")
                      ? must_format("named/%s", basename(real))
                      : must(strdup(root));
    if (strcmp(place, root) != 0)
        tree_add_link(pack, must(strdup(place)), root);
    free(real);
    free(text.bytes);
    free(file);
    return place;
}

/* Returns the place of the ini file as it is named, even if it is a link, so that its paths still
 * start from the app folder. */
static const char *take_own_settings(struct pack *pack, const char *file) {
    tree_take_file(pack, file)->is_code = true;
    char *named = must(in_real_folder(file));
    char *place = place_of(pack, named);
    const struct pack_entry *entry = tree_find(pack, place);
    free(place);
    free(named);
    return entry->place;
}

static const char *take_settings(struct pack *pack) {
    char *file = settings_file(pack->app);
    char *real = real_path(file);
    const char *place = "berth.ini";
    if (pack->takes_app_folder && !pack->app->options->config)
        place = take_own_settings(pack, file);
    else
        tree_add_file(pack, must(strdup(place)), real);
    free(real);
    free(file);
    return place;
}

static void describe_launcher(struct pack *pack, const struct buffer *search_places) {
    const struct options *options = pack->app->options;
    struct buffer *words = &pack->launcher;
    bool has_ini = options->config || app_has_own_setting(pack->app, NULL, NULL);
    char *flags = must_format("%d", pack->needs_loaders ? 0 : BERTH_RUNTIME_PACKED);
    char *folder = app_folder_place(pack, has_ini);
    buffer_add_word(words, TAG_PLACE, BERTH_PLACE);
    add_option(words, LAUNCHER_WORD, TAG_WORD, flags);
    buffer_add_word(words, TAG_PLACE, folder);
    /* The settings are always named, so that no other berth.ini among the files is read. */
    if (has_ini)
        add_option(words, "-c", TAG_PLACE, take_settings(pack));
    else
        add_option(words, "-c", TAG_WORD, _PATH_DEVNULL);
    for (size_t at = 0; at < search_places->size; at += strlen(search_places->bytes + at) + 1)
        add_option(words, "-L", TAG_PLACE, search_places->bytes + at + 1);
    add_option(words, "-L", TAG_PLACE, "lib");
    for (size_t i = 0; i < options->property_count; i++)
        add_option(words, "-D", TAG_WORD, options->properties[i]);
    if (options->entry)
        add_option(words, "-e", TAG_WORD, options->entry);
    /* --memory-limit implies --contain, so this word stands for both. A limit of 0 is none. */
    char *limit = must_format("--memory-limit=%zuB", options->memory_limit);
    if (options->given & (OPTION_CONTAIN | OPTION_CONTEXT))
        buffer_add_word(words, TAG_WORD, options->given & OPTION_CONTAIN ? limit : "--context");
    if (options->given & OPTION_PROCESS)
        buffer_add_word(words, TAG_WORD, "--process");
    buffer_add_word(words, TAG_WORD, "--");
    free(limit);
    free(folder);
    free(flags);
}

/* Adds the command that starts the packed berth, in the form that commands/packed.c reads. */
static void add_start_through_berth(struct pack *pack, const struct starts *starts) {
    struct buffer *note = &pack->note;
    buffer_add(note, pack->launcher.bytes, pack->launcher.size);
    add_option(note, starts->takes_commands ? PACKED_APP : PACKED_PROGRAM, TAG_WORD,
               pack->runtime ? pack->runtime : "");
    buffer_add_word(note, TAG_STARTED_AS, "");
    for (const struct start *each = starts->items; each < starts->items + starts->count; each++) {
        char *count = must_format("%zu", argz_count(each->words.bytes, each->words.size));
        add_option(note, count, TAG_WORD, each->command);
        buffer_add(note, each->words.bytes, each->words.size);
        free(count);
    }
    buffer_add_word(note, TAG_WORD, "0");
    if (starts->command)
        buffer_add_word(note, TAG_WORD, starts->command);
}

/* Whether the stub can start the program without berth. That takes a single process, with no
 * commands to choose from and no [environment] to set. */
static bool starts_directly(const struct app *app, const struct starts *starts) {
    return starts->count == 1 && !*starts->items->command && starts->items->is_process &&
           !app_has_own_setting(app, "environment", NULL) &&
           !(starts->takes_commands && app_has_own_setting(app, "commands", NULL));
}

static bool may_need_berth_later(const struct pack *pack) {
    return (pack->traits & BERTH_TRAIT_USES_SERVICES) ||
           berth_runtime_setting(pack->app->runtime, "search", "newest") ||
           (pack->takes_app_folder && (pack->traits & BERTH_TRAIT_OPENS_LIBRARIES));
}

static void describe_pack(struct pack *pack) {
    char *variable = must_format("BERTH_VERSION=%s", berth_version());
    char *glibc = must_format("%u.%u", pack->oldest_glibc / 1000, pack->oldest_glibc % 1000);
    char *files = must_format("%s" FILES_SUFFIX, pack->name);
    buffer_add_word(&pack->note, TAG_NAME, pack->name);
    buffer_add_word(&pack->note, TAG_FILES, files);
    buffer_add_word(&pack->note, TAG_VARIABLE, variable);
    if (tree_find(pack, PROGRAMS_PLACE))
        buffer_add_word(&pack->note, TAG_PROGRAMS_PLACE, PROGRAMS_PLACE);
    if (pack->has_programs)
        buffer_add_word(&pack->note, TAG_NEEDS_PROGRAMS, "");
    if (pack->oldest_glibc && !pack->with_libc)
        buffer_add_word(&pack->note, TAG_OLDEST_GLIBC, glibc);
    buffer_add(&pack->note, pack->systems_libraries.bytes, pack->systems_libraries.size);
    if (pack->is_private)
        buffer_add_word(&pack->note, TAG_PRIVATE, "");
    if (pack->runtime)
        buffer_add_word(&pack->note, TAG_RUNTIME, pack->runtime);
    free(files);
    free(glibc);
    free(variable);
}

static void take_app(struct pack *pack, struct starts *starts) {
    if (pack->takes_app_folder)
        tree_take_all(pack, pack->root);
    for (size_t i = 0; i < starts->count; i++)
        take_start(pack, &starts->items[i]);
    take_includes(pack);
    take_needs_of_all(pack, false);
    if (pack->app->options->given & OPTION_RECORD)
        take_recorded(pack, starts);
    if (pack->with_libc)
        take_glibc(pack);
}

void gather(struct pack *pack) {
    static struct starts starts;
    const struct app *app = pack->app;
    read_patterns(pack);
    starts = find_starts(pack);
    if (app->rest[0] && !(app->options->given & OPTION_RECORD))
        give_up(EXIT_BERTH,
                "berth pack takes '%s' after TARGET only with --record; its options come first",
                app->rest[0]);
    pack->takes_app_folder = is_whole_folder_meant(app, &starts);
    pack->root = pack->takes_app_folder ? real_path(app->folder) : root_of_lone(app, starts.items);
    pack->top = must(strdup(pack->root));
    make_room_for_includes(pack);
    if (app->options->given & OPTION_RECORD)
        note_prefixes_and_inputs(pack, &starts);
    pack->name = name_for(app, &starts);
    take_app(pack, &starts);
    give_advice(pack, &starts);
    struct buffer search_places = search_places_of(pack);
    bool is_direct = starts_directly(app, &starts);
    if (!is_direct || may_need_berth_later(pack)) {
        describe_launcher(pack, &search_places);
        take_berth(pack);
    }
    finish_libraries(pack);
    mirror_finish(pack);
    give_stubs(pack, &search_places);
    excludes_check(pack);
    judge_privacy(pack);
    describe_pack(pack);
    if (is_direct && !starts.items->script)
        buffer_add_word(&pack->note, TAG_TAKES_NAME, "");
    if (is_direct)
        buffer_add(&pack->note, starts.items->words.bytes, starts.items->words.size);
    else
        add_start_through_berth(pack, &starts);
    free(search_places.bytes);
}
