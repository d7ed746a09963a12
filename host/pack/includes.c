/* Tries each include as a file's name, as a glob, as a library or program that the loaders find,
 * and last as a pattern for graphics drivers. */
#include "includes.h"

#include "app_folder.h"
#include "closure.h"
#include "excludes.h"
#include "libraries.h"
#include "mirror.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The folder is "" for an option. */
static void add_include(struct pack *pack, const char *folder, const char *pattern) {
    strings_add(&pack->includes, strdup(pattern));
    strings_add(&pack->include_folders, strdup(folder));
}

static void add_setting(const berth_setting *setting, void *pack) {
    if (strcmp(setting->section, "pack") != 0)
        return;
    char *folder = folder_of_path(setting->origin);
    char *origin = must_format("%s:%u", setting->origin, setting->line);
    if (strcmp(setting->key, "include") == 0)
        add_include(pack, folder, setting->value);
    else
        excludes_add(pack, (const char *[]){folder, NULL}, setting->value, origin);
    free(origin);
    free(folder);
}

/* An option's path may be meant from here or from the app folder. */
void read_patterns(struct pack *pack) {
    const struct options *options = pack->app->options;
    for (const char **each = options->includes; *each; each++)
        add_include(pack, "", *each);
    for (const char **each = options->excludes; *each; each++)
        excludes_add(pack, (const char *[]){".", pack->app->folder, NULL}, *each, "--exclude");
    berth_runtime_settings(pack->app->runtime, add_setting, pack);
}

static bool is_source(const char *path) {
    return has_suffix(path, ".c") || has_suffix(path, ".cc") || has_suffix(path, ".cpp") ||
           has_suffix(path, ".cxx");
}

static void take_match(struct pack *pack, const char *path) {
    tree_take_all(pack, path);
    char *real = real_path(path);
    char *place = place_of(pack, real);
    struct pack_entry *entry = tree_find(pack, place);
    if (entry && entry->kind != ENTRY_FOLDER) {
        if (is_source(path))
            take_library(pack, path, true);
        take_needs_of(pack, entry, !pack->runtime);
        if (strstr(basename(path), ".so") || has_suffix(path, ".dll") || entry->bytes)
            offer_library(pack, basename(path), entry);
    }
    free(place);
    free(real);
}

static void take_included(struct pack *pack, const char *path) {
    char *named = must(in_real_folder(path));
    take_match(pack, path);
    if (is_mirrored(pack, named) &&
        (is_system_path(named) || is_below_any(named, &pack->mirrored))) {
        pack->redirects_paths = true;
        mirror_take_way(pack, path);
    }
    free(named);
}

typedef void match_visitor(struct pack *pack, const char *path);

static size_t visit_matching(struct pack *pack, const char *folder, const char *pattern,
                             match_visitor *visit) {
    glob_t found = {0};
    char *whole = pattern_in(folder, pattern);
    char *literal = must_format("%s/%s", *pattern == '/' ? "" : folder, pattern);
    bool is_name = access(literal, F_OK) == 0;
    if (is_name)
        visit(pack, literal);
    else
        glob(whole, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        visit(pack, found.gl_pathv[i]);
    size_t count = is_name + found.gl_pathc;
    globfree(&found);
    free(literal);
    free(whole);
    return count;
}

size_t take_matching(struct pack *pack, const char *folder, const char *pattern) {
    return visit_matching(pack, folder, pattern, take_match);
}

static bool visit_included(struct pack *pack, size_t index, match_visitor *visit) {
    const char *pattern = pack->includes.items[index];
    const char *folder = pack->include_folders.items[index];
    return *folder ? visit_matching(pack, folder, pattern, visit)
                   : visit_matching(pack, ".", pattern, visit) ||
                         visit_matching(pack, pack->app->folder, pattern, visit);
}

/* A file that shares only "/" with the app counts as the system's and stays outside app/, unless
 * its path goes through "..". */
static void make_room_for(struct pack *pack, const char *path) {
    char *named = in_real_folder(path);
    if (named)
        raise_top(pack, named, strstr(path, "/../") != NULL);
    free(named);
}

static void mirror_match(struct pack *pack, const char *path) {
    char *named = in_real_folder(path);
    if (named)
        mirror_add(pack, named);
    free(named);
}

static void mirror_if_systems(struct pack *pack, const char *path) {
    char *named = in_real_folder(path);
    if (named && is_system_path(named))
        mirror_add(pack, named);
    free(named);
}

/* A file that is included by its absolute path goes into the mirror, since the program may well
 * open it by that path. */
void make_room_for_includes(struct pack *pack) {
    for (size_t i = 0; i < pack->includes.count; i++) {
        visit_included(pack, i, make_room_for);
        visit_included(pack, i, *pack->includes.items[i] == '/' ? mirror_match : mirror_if_systems);
    }
}

static void note_found(const berth_resolution *found, void *path) {
    *(char **)path = must(strdup(found->path));
}

/* Takes a program, and links it into the pack's PATH under the name that others will start it
 * by. */
static void take_for_path(struct pack *pack, const char *name, const char *path) {
    take_match(pack, path);
    char *named = must(in_real_folder(path));
    char *place = place_of(pack, named);
    pack->has_programs = true;
    if (tree_find(pack, place))
        tree_add_link(pack, must_format(PROGRAMS_PLACE "/%s", basename(name)), place);
    free(place);
    free(named);
}

static bool take_by_name(struct pack *pack, const char *name) {
    char *path = NULL;
    if (berth_context_resolve(pack->context, name, 0, note_found, &path) == BERTH_OK)
        take_library(pack, name, true);
    else if (berth_context_resolve(pack->context, name, BERTH_RESOLVE_PROGRAM, note_found, &path) ==
             BERTH_OK)
        take_for_path(pack, name, path);
    bool is_found = path != NULL;
    free(path);
    return is_found;
}

struct driver_search {
    const char *pattern;
    bool is_found;
};

static void match_driver(struct pack_entry *entry, void *user) {
    struct driver_search *search = user;
    const char *name = basename(entry->place);
    search->is_found |= is_graphics_driver(name) && fnmatch(search->pattern, name, 0) == 0;
}

/* Whether the pattern matches a graphics driver in the pack. It has then done its work already,
 * since closure.c does not leave an included driver to the system. */
static bool names_taken_driver(struct pack *pack, const char *pattern) {
    struct driver_search search = {pattern};
    take_needs_of_all(pack, false);
    tree_walk(pack, match_driver, &search);
    return search.is_found;
}

void take_includes(struct pack *pack) {
    for (size_t i = 0; i < pack->includes.count; i++) {
        const char *pattern = pack->includes.items[i];
        if (!visit_included(pack, i, take_included) && !take_by_name(pack, pattern) &&
            !names_taken_driver(pack, pattern))
            give_up(EXIT_NOT_FOUND,
                    "include = %s matches no file, and the loaders have no such library or program",
                    pattern);
    }
}
