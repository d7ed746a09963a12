/* Builds the mirror while a pack is made: which paths belong in it, the links and folders on the
 * way to them, and the marks of partial folders. stub/mirror.c reads it when the pack runs. */
#include "mirror.h"

#include "app_folder.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool is_system_path(const char *path) {
    static const char folders[][8] = {"/usr", "/lib", "/lib64", "/bin", "/sbin",
                                      "/etc", "/opt", "/nix",   "/gnu", "/snap"};
    for (size_t i = 0; i < COUNT(folders); i++)
        if (path_below(path, folders[i]))
            return true;
    return false;
}

bool is_below_any(const char *path, const struct strings *folders) {
    for (size_t i = 0; i < folders->count; i++)
        if (path_below(path, folders->items[i]))
            return true;
    return false;
}

void mirror_enable(struct pack *pack) {
    pack->has_mirror = true;
}

void mirror_add(struct pack *pack, const char *real) {
    if (pack->takes_app_folder && path_below(real, pack->root))
        return;
    mirror_enable(pack);
    strings_add(&pack->mirrored, strdup(real));
}

bool is_mirrored(const struct pack *pack, const char *path) {
    if (!pack->has_mirror || (pack->takes_app_folder && path_below(path, pack->root)))
        return false;
    return !path_below(path, pack->top) || is_system_path(path) ||
           is_below_any(path, &pack->mirrored);
}

/* Takes one folder on a path, with the links that lead to it. It takes only the system's and the
 * mirrored ones, since the user's other folders do not belong in a pack. */
static void take_step(struct pack *pack, const char *path) {
    struct stat status;
    char *at = in_real_folder(path);
    if (at && stat(at, &status) == 0 && S_ISDIR(status.st_mode) && is_mirrored(pack, at) &&
        (is_system_path(at) || is_below_any(at, &pack->mirrored))) {
        char *real = tree_take_links(pack, at);
        tree_add_folder(pack, place_of(pack, real));
        free(real);
    }
    free(at);
}

void mirror_take_way(struct pack *pack, const char *path) {
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        char *part = must(strndup(path, (size_t)(slash - path)));
        take_step(pack, part);
        free(part);
    }
}

/* Links a mirrored file into app/ too, since a program may look for it relative to its own
 * place. */
static void link_from_app(struct pack *pack, const char *path) {
    char *usual = place_beside_app(pack, path);
    char *place = place_of(pack, path);
    char *folder = folder_of_path(usual);
    const struct pack_entry *above = tree_find(pack, folder);
    if (path_below(usual, "app") && !is_mirrored(pack, pack->root) && tree_find(pack, place) &&
        !tree_find(pack, usual) && (!above || above->kind == ENTRY_FOLDER))
        tree_add_link(pack, must(strdup(usual)), place);
    free(folder);
    free(place);
    free(usual);
}

static bool lies_in_another(const struct strings *paths, size_t index) {
    for (size_t i = 0; i < paths->count; i++) {
        const char *rest = path_below(paths->items[index], paths->items[i]);
        if (rest && *rest)
            return true;
    }
    return false;
}

static void note_if_partial(struct pack_entry *entry, void *marks) {
    if (entry->kind == ENTRY_FOLDER && !entry->is_walked && !entry->is_listed &&
        path_below(entry->place, MIRROR_PLACE))
        strings_add(marks, must_format("%s/" PARTIAL_MARK, entry->place));
}

void mirror_finish(struct pack *pack) {
    /* Where these are links into /usr, programs use both names. */
    static const char aliases[][8] = {"/bin", "/sbin", "/lib", "/lib64"};
    struct strings marks = {0};
    for (size_t i = 0; i < pack->mirrored.count; i++)
        if (!lies_in_another(&pack->mirrored, i))
            link_from_app(pack, pack->mirrored.items[i]);
    if (!pack->redirects_paths)
        return;
    for (size_t i = 0; i < COUNT(aliases); i++)
        take_step(pack, aliases[i]);
    tree_walk(pack, note_if_partial, &marks);
    for (size_t i = 0; i < marks.count; i++)
        tree_add_bytes(pack, marks.items[i], "berth", "", 0)->is_berths = true;
    free(marks.items);
}
