/* Tells berth's files in an earlier pack from the app's by the inventory. A pack of version 1 has
 * none, so there a file counts as berth's unless it is newer than the pack's program. */
#include "earlier.h"

#include "folders.h"
#include "inventory.h"
#include "pack.h"
#include "places.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct own_files {
    int folder;
    void *paths;             /* for tsearch */
    bool is_listed;          /* a pack of format 1 has no inventory */
    struct timespec written; /* of the pack's program, which berth writes last */
};

static int compare_paths(const void *one, const void *other) {
    return strcmp(one, other);
}

static bool add_if_unchanged(const struct inventory_item *item, const char *path, uint64_t offset,
                             void *user) {
    struct own_files *own = user;
    (void)offset;
    if (inventory_is_unchanged(own->folder, item, path))
        must(tsearch(must(strdup(path)), &own->paths, compare_paths));
    return true;
}

static bool may_be_own(const struct own_files *own, const char *path, const struct stat *status) {
    if (own->is_listed)
        return !*path || !strcmp(path, INVENTORY_NAME) || tfind(path, &own->paths, compare_paths);
    return S_ISDIR(status->st_mode) || status->st_mtim.tv_sec < own->written.tv_sec ||
           (status->st_mtim.tv_sec == own->written.tv_sec &&
            status->st_mtim.tv_nsec <= own->written.tv_nsec);
}

void earlier_must_be_untouched(const char *folder, const char *name) {
    struct stat program = {0};
    char *files = must_format("%s/%s" FILES_SUFFIX, folder, name);
    char *path = must_format("%s/%s", folder, name);
    stat(path, &program);
    struct own_files own = {folder_open(AT_FDCWD, files), .written = program.st_mtim};
    int inventory = inventory_open(own.folder, O_RDONLY);
    own.is_listed = inventory_each(inventory, add_if_unchanged, &own);
    FTS *walk = must(fts_open((char *[]){files, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    for (const FTSENT *each = NULL; (each = fts_read(walk));)
        if (each->fts_errno ||
            !may_be_own(&own, path_below(each->fts_path, files), each->fts_statp))
            give_up(EXIT_BERTH,
                    "cannot replace %s: %s is new or has changed since it was packed, and would be "
                    "lost; move or remove it, or give -o another folder",
                    short_path(folder), short_path(each->fts_path));
    fts_close(walk);
    tdestroy(own.paths, free);
    close(inventory);
    close(own.folder);
    free(path);
    free(files);
}

void earlier_remove(const char *folder, const char *name) {
    char *files = must_format("%s/%s" FILES_SUFFIX, folder, name);
    char *program = must_format("%s/%s", folder, name);
    int open_files = folder_open(AT_FDCWD, files);
    inventory_remove_own(open_files);
    close(open_files);
    if (rmdir(files) != 0 || unlink(program) != 0 || rmdir(folder) != 0)
        say("the earlier pack is now %s; berth cannot tell that it has written all of that, and "
            "leaves it to you to remove",
            short_path(folder));
    free(program);
    free(files);
}
