/* Looks for two likely mistakes. In an app folder, a script may name its interpreter by a path into
 * that folder. For a lone program, a data folder such as share/NAME may not have been packed. */
#include "advice.h"

#include "excludes.h"
#include "ownership.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void name_if_missing(struct pack *pack, const char *path) {
    char *place = place_of(pack, path);
    if (!tree_find(pack, place) && !is_excluded(pack, basename(path), path))
        say("%s is not packed; if %s needs it, give --include or --record", path, pack->name);
    free(place);
}

static bool has_interpreter_below(const char *path, const char *folder) {
    char interpreter[256];
    FILE *file = fopen(path, "re");
    bool has = file && fscanf(file, "#!%255s", interpreter) == 1 && path_below(interpreter, folder);
    if (file)
        fclose(file);
    return has;
}

/* Whether the pack itself starts that script. It then uses the packed interpreter, whatever the
 * first line says. */
static bool is_started(const struct starts *starts, const char *path) {
    bool is = false;
    for (const struct start *each = starts->items; each < starts->items + starts->count; each++) {
        char *real = each->script ? realpath(each->script, NULL) : NULL;
        is |= real && strcmp(real, path) == 0;
        free(real);
    }
    return is;
}

struct tied_scripts {
    const struct pack *pack;
    const struct starts *starts;
    char *first;
    size_t count;
};

static void count_if_tied(struct pack_entry *entry, void *user) {
    struct tied_scripts *tied = user;
    if (entry->kind != ENTRY_EXECUTABLE || entry->bytes)
        return;
    char *path = source_of(tied->pack, entry);
    if (has_interpreter_below(path, tied->pack->root) && !is_started(tied->starts, path) &&
        !tied->count++)
        tied->first = path;
    else
        free(path);
}

/* A script is tied if its first line names an interpreter in the app folder, as those of a virtual
 * environment do. It works here, through the original folder, and nowhere else. */
static void name_tied_scripts(const struct pack *pack, const struct starts *starts) {
    struct tied_scripts tied = {pack, starts};
    tree_walk(pack, count_if_tied, &tied);
    if (tied.count)
        say("%s%s an interpreter in %s by its full path; in the pack, such a script runs only as "
            "[app] program or one of [commands]",
            short_path(tied.first), tied.count > 1 ? " and others name" : " names", pack->root);
    free(tied.first);
}

void give_advice(struct pack *pack, const struct starts *starts) {
    if (pack->takes_app_folder)
        name_tied_scripts(pack, starts);
    else if (!(pack->app->options->given & OPTION_RECORD))
        visit_namesakes(pack, pack->name, name_if_missing);
}
