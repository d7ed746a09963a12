/* Goes through the log of trace.c. ownership.c says whether each path may be taken, and this file
 * decides how much comes with it: a library with its needs, a whole data folder, or nothing. */
#include "touched.h"

#include "closure.h"
#include "excludes.h"
#include "libraries.h"
#include "mirror.h"
#include "own_files.h"
#include "ownership.h"
#include "places.h"
#include "report.h"
#include "trace.h"
#include "tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_INTERPRETERS = 4
};

/* Set once the run has touched a graphics driver. Later libraries are most likely the driver's. */
static bool has_met_driver;

static void leave_out(struct pack *pack, const char *path, const char *reason) {
    char *reported = path_to_report(path);
    for (size_t i = 0; i < pack->left_out.count; i += 2)
        if (strcmp(pack->left_out.items[i], reported) == 0) {
            free(reported);
            return;
        }
    strings_add(&pack->left_out, reported);
    strings_add(&pack->left_out, strdup(reason));
}

static bool is_driver(const struct pack *pack, const char *path) {
    return is_graphics_driver(basename(path)) &&
           is_left_to_system(pack, &(struct module){(char *)basename(path), (char *)path});
}

static bool vetoes(struct pack *pack, const char *path) {
    const char *reason = reason_to_leave(path);
    if (reason)
        leave_out(pack, path, reason);
    return reason || is_driver(pack, path);
}

static bool is_in_folder(const char *real, const char *parent, const char *name) {
    char *folder = parent ? must_format("%s/%s", parent, name) : NULL;
    char *real_folder = folder ? realpath(folder, NULL) : NULL;
    bool is = real_folder && path_below(real, real_folder);
    free(real_folder);
    free(folder);
    return is;
}

/* A file of this installation of berth, or of its settings or its cache. Other folders may be
 * called berth too, such as a user's home. */
static bool is_berths_own(const char *real) {
    if (!strstr(real, "/berth"))
        return false;
    char *module = own_file("recorder.so");
    *strrchr(module, '/') = '\0';
    bool is = has_suffix(real, "/berth") || has_suffix(real, "/berth.ini") ||
              is_in_folder(real, module, ".") ||
              is_in_folder(real, getenv("XDG_CACHE_HOME"), "berth") ||
              is_in_folder(real, getenv("HOME"), ".cache/berth");
    free(module);
    return is;
}

/* The paths that are passed over in silence: the kernel's, berth's own, those that must match the
 * glibc that runs, and those in an app folder that is taken whole. */
static bool is_no_concern(const struct pack *pack, const char *path) {
    return path_below(path, "/proc") || path_below(path, "/sys") || path_below(path, "/dev") ||
           !strncmp(path, "/memfd:", strlen("/memfd:")) || is_berths_own(path) ||
           !strncmp(path, "/etc/ld.so.", strlen("/etc/ld.so.")) || strstr(path, "/gconv/") ||
           strstr(path, "/libnss_") || (pack->takes_app_folder && path_below(path, pack->root)) ||
           (path_below(path, "/usr/lib/locale") && (!pack->with_libc || strstr(path, "/C.")));
}

static bool is_taken(const struct pack *pack, const char *real) {
    char *place = place_of(pack, real);
    bool is = tree_find(pack, place);
    free(place);
    return is;
}

static bool is_code(const struct pack *pack, const char *real) {
    char *place = place_of(pack, real);
    const struct pack_entry *entry = tree_find(pack, place);
    free(place);
    return entry && entry->is_code;
}

static bool is_excluded_path(const struct pack *pack, const char *path) {
    return is_excluded(pack, basename(path), path);
}

static void take_data(struct pack *pack, const char *real) {
    if (is_excluded_path(pack, real) || is_driver(pack, real) || reason_to_leave(real))
        return;
    tree_take_all(pack, real);
    pack->redirects_paths = true;
}

/* ld.so will find the library by name, so it is no reason to redirect paths. */
static void take_shared_library(struct pack *pack, const char *named, const char *real) {
    if (has_met_driver || is_taken(pack, real) || is_excluded_path(pack, named))
        return;
    const struct pack_entry *entry = take_library(pack, named, false);
    if (entry)
        offer_library(pack, basename(named), entry);
}

static void take_folder(struct pack *pack, enum touch touch, const char *real) {
    if (touch != TOUCH_LISTED || !is_collection(real))
        return;
    tree_add_folder(pack, place_of(pack, real))->is_listed = true;
    pack->redirects_paths = true;
}

/* A program's data comes by whole folders, since another run will need other parts of it. */
static void take_existing(struct pack *pack, enum touch touch, const char *path, const char *named,
                          const char *real) {
    struct stat status = {0};
    char *folder = data_folder_of(real);
    bool is_alone = strcmp(folder, real) == 0 && stat(real, &status) == 0;
    if (is_shared_folder(real)) {
        take_folder(pack, touch, real);
    } else if (is_alone && S_ISREG(status.st_mode) && strstr(basename(real), ".so")) {
        take_shared_library(pack, named, real);
    } else if (!(is_alone && touch == TOUCH_EXAMINED && (status.st_mode & S_IXUSR) &&
                 S_ISREG(status.st_mode))) {
        /* The pack starts its programs by their places, which is no reason to redirect. */
        if (!is_alone || !is_code(pack, real))
            take_data(pack, folder);
        mirror_take_way(pack, path);
        free(tree_take_links(pack, named));
    }
    free(folder);
}

/* A miss in a folder of the program's shows that the folder is on one of its search paths. */
static void take_searched(struct pack *pack, const char *path) {
    char *above = must(strdup(path));
    char *real = NULL;
    while (!(real = realpath(above, NULL)) && strrchr(above, '/') > above)
        *strrchr(above, '/') = '\0';
    if (real && !is_shared_folder(real) && !is_no_concern(pack, real) && !reason_to_leave(real)) {
        char *folder = data_folder_of(real);
        take_data(pack, folder);
        free(folder);
    }
    free(real);
    free(above);
}

/* `named` is the path with only the links in its folder followed, and `real` with all of them. */
static void take_touch(struct pack *pack, enum touch touch, const char *path) {
    char *named = in_real_folder(path);
    char *real = realpath(path, NULL);
    if (!named || !real) {
        if (touch == TOUCH_MISSED)
            take_searched(pack, path);
    } else if (!is_no_concern(pack, real)) {
        const char *refused =
            reason_to_leave(named) && (path_below(named, "/etc") || !strcmp(named, real)) ? named
                                                                                          : real;
        const char *reason = is_shared_folder(real) ? NULL : reason_to_leave(refused);
        has_met_driver |= is_driver(pack, named);
        if (!reason && touch == TOUCH_WRITTEN)
            reason = "written by the run";
        if (!reason)
            take_existing(pack, touch, path, reason_to_leave(named) ? real : named, real);
        else if (touch != TOUCH_EXAMINED && touch != TOUCH_MISSED && !is_taken(pack, real))
            leave_out(pack, refused, reason);
    }
    free(real);
    free(named);
}

/* The kernel opens a script's interpreter by itself, so the log does not have it. */
static void take_interpreters(struct pack *pack, const char *program) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", program);
    for (int depth = 0; depth < MOST_INTERPRETERS; depth++) {
        FILE *file = fopen(path, "re");
        bool is_script = file && fscanf(file, "#!%255s", path) == 1 && *path == '/';
        if (file)
            fclose(file);
        if (!is_script)
            return;
        take_touch(pack, TOUCH_RUN, path);
    }
}

void take_touched(struct pack *pack, const struct starts *starts, const struct buffer *log) {
    pack->vetoes = vetoes;
    for (const char *line = log->bytes; line < log->bytes + log->size; line += strlen(line) + 1) {
        take_touch(pack, (enum touch) * line, line + 1);
        if (*line == TOUCH_RUN)
            take_interpreters(pack, line + 1);
    }
    if (log->size && !pack->takes_app_folder && starts->items->path) {
        char *program = real_path(starts->items->path);
        visit_namesakes(pack, basename(program), take_data);
        visit_settings_of_prefixes(pack, take_data);
        free(program);
    }
    pack->vetoes = NULL;
    take_needs_of_all(pack, false);
}

/* It first drops from the list whatever has been taken as code after all. A plugin that the program
 * has loaded is taken, whoever owns it. */
void report_left_out(struct pack *pack) {
    struct strings all = pack->left_out;
    pack->left_out.count = 0;
    for (char **pair = all.items; pair < all.items + all.count; pair += 2)
        if (is_code(pack, pair[0])) {
            free(pair[0]);
            free(pair[1]);
        } else {
            say("left out %s, which is %s", short_path(pair[0]), pair[1]);
            all.items[pack->left_out.count++] = pair[0];
            all.items[pack->left_out.count++] = pair[1];
        }
}
