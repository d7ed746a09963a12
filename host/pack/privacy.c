/* Walks the tree, and checks each file's mode and the folders above its source. The verdict on each
 * folder is remembered, so that it is examined and named only once. */
#include "privacy.h"

#include "app_folder.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    READ_BY_ALL = S_IRGRP | S_IROTH,
    SEARCHED_BY_ALL = S_IXGRP | S_IXOTH
};

struct judging {
    struct pack *pack;
    void *open_folders;   /* for tsearch, as is the next */
    void *closed_folders; /* they are private, or lie in one that is */
};

static int compare_paths(const void *one, const void *other) {
    return strcmp(one, other);
}

static void report(struct pack *pack, const char *path) {
    say("%s is private", short_path(path));
    pack->is_private = true;
}

/* Whether others cannot enter the folder, or one above it. A folder that holds the output does not
 * count, since it hides the pack as well. Only the uppermost closed folder is reported. */
static bool is_closed(struct judging *judging, const char *folder) {
    struct stat status;
    if (!folder[1] || tfind(folder, &judging->open_folders, compare_paths))
        return false;
    if (tfind(folder, &judging->closed_folders, compare_paths))
        return true;
    char *above = folder_of_path(folder);
    bool is = is_closed(judging, above);
    free(above);
    if (!is && !path_below(judging->pack->output, folder) && stat(folder, &status) == 0 &&
        (is = (status.st_mode & SEARCHED_BY_ALL) != SEARCHED_BY_ALL))
        report(judging->pack, folder);
    must(tsearch(must(strdup(folder)), is ? &judging->closed_folders : &judging->open_folders,
                 compare_paths));
    return is;
}

static void judge_entry(struct pack_entry *entry, void *user) {
    struct judging *judging = user;
    if (entry->kind == ENTRY_LINK || entry->is_berths ||
        (entry->kind == ENTRY_FOLDER && !entry->is_walked))
        return;
    char *path = source_of(judging->pack, entry);
    char *folder = folder_of_path(path);
    bool is_named = *path == '/' && is_closed(judging, entry->kind == ENTRY_FOLDER ? path : folder);
    bool holds_output = entry->kind == ENTRY_FOLDER && path_below(judging->pack->output, path);
    if (!is_named && !holds_output && (entry->mode & READ_BY_ALL) != READ_BY_ALL)
        report(judging->pack, path);
    free(folder);
    free(path);
}

void judge_privacy(struct pack *pack) {
    struct judging judging = {pack};
    tree_walk(pack, judge_entry, &judging);
    tdestroy(judging.open_folders, free);
    tdestroy(judging.closed_folders, free);
    if (pack->is_private)
        say("only you may read %s; to share it, exclude the private files or let all read them",
            short_path(pack->output));
}
