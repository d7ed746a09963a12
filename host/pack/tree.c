/* Keeps the entries in a search tree that is sorted by place, and fills it from the file system. A
 * file's entry only says where its bytes are; writer.c reads them later. */
#include "tree.h"

#include "app_folder.h"
#include "excludes.h"
#include "output.h"
#include "places.h"
#include "report.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A slash sorts before every other character, so that a folder is followed at once by its
 * content. */
static int rank_of(char character) {
    if (character == '/')
        return 1;
    return character ? (unsigned char)character + 1 : 0;
}

static int compare_entries(const void *one, const void *other) {
    const char *a = ((const struct pack_entry *)one)->place;
    const char *b = ((const struct pack_entry *)other)->place;
    for (; *a && *a == *b; a++)
        b++;
    return rank_of(*a) - rank_of(*b);
}

struct pack_entry *tree_find(const struct pack *pack, const char *place) {
    struct pack_entry **found =
        tfind(&(struct pack_entry){(char *)place}, &pack->entries, compare_entries);
    return found ? *found : NULL;
}

static void check_depth(const char *place) {
    unsigned depth = 0;
    for (const char *at = place; (at = strchr(at, '/')); at++)
        depth++;
    if (depth > DEEPEST_ENTRY)
        give_up(EXIT_BERTH, "%s lies deeper than the limit of %d folders", place, DEEPEST_ENTRY);
}

static struct pack_entry *add(struct pack *pack, char *place, enum entry_kind kind) {
    struct pack_entry *entry = tree_find(pack, place);
    if (entry) {
        if ((entry->kind == ENTRY_FOLDER) != (kind == ENTRY_FOLDER))
            give_up(EXIT_BERTH, "a folder and a file would both lie at %s in the pack", place);
        free(place);
        return entry;
    }
    check_depth(place);
    if (strchr(place, '/'))
        add(pack, folder_of_path(place), ENTRY_FOLDER);
    entry = must(malloc(sizeof *entry));
    *entry = (struct pack_entry){place, .kind = kind, .mode = kind == ENTRY_FILE ? 0644 : 0755};
    must(tsearch(entry, &pack->entries, compare_entries));
    return entry;
}

struct pack_entry *tree_add_folder(struct pack *pack, char *place) {
    return add(pack, place, ENTRY_FOLDER);
}

struct pack_entry *tree_add_file(struct pack *pack, char *place, const char *source) {
    struct stat status;
    if (stat(source, &status) != 0)
        give_up(EXIT_NOT_FOUND, "cannot find %s: %m", source);
    if (path_below(source, pack->output))
        output_must_spare(pack, source);
    bool is_new = !tree_find(pack, place);
    struct pack_entry *entry =
        add(pack, place, status.st_mode & S_IXUSR ? ENTRY_EXECUTABLE : ENTRY_FILE);
    if (is_new) {
        entry->size = (uint64_t)status.st_size;
        entry->time = status.st_mtime;
        entry->mode = status.st_mode & ACCESSPERMS;
        /* Most files lie where their place says, and a large app's paths would take much memory. */
        entry->source = NULL;
        char *implied = path_below(entry->place, "app") ? source_of(pack, entry) : NULL;
        if (!implied || strcmp(implied, source) != 0)
            entry->source = must(strdup(source));
        free(implied);
    }
    return entry;
}

static struct pack_entry *add_link_text(struct pack *pack, char *place, char *text) {
    bool is_new = !tree_find(pack, place);
    struct pack_entry *entry = add(pack, place, ENTRY_LINK);
    if (is_new)
        entry->size = strlen(entry->source = text);
    else
        free(text);
    return entry;
}

struct pack_entry *tree_add_link(struct pack *pack, char *place, const char *target_place) {
    return add_link_text(pack, place, relative_place(place, target_place));
}

struct pack_entry *tree_add_bytes(struct pack *pack, char *place, const char *source,
                                  const void *bytes, size_t size) {
    struct pack_entry *entry = add(pack, place, ENTRY_FILE);
    struct stat status;
    if (!entry->size && !entry->bytes && *source == '/' && stat(source, &status) == 0 &&
        S_ISREG(status.st_mode))
        entry->mode = status.st_mode & ACCESSPERMS;
    if (!entry->bytes) {
        free(entry->source);
        entry->source = must(strdup(source));
        entry->bytes = memcpy(must(malloc(size + 1)), bytes, size);
        entry->size = size;
    }
    return entry;
}

static char *text_of_link(const char *path) {
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text - 1);
    return length > 0 ? must(strndup(text, (size_t)length)) : NULL;
}

/* Adds a link that leads to the place of its next step, and gives that step's path. */
static char *take_link(struct pack *pack, const char *path, const char *text) {
    char *folder = folder_of_path(path);
    char *joined = must_format("%s/%s", *text == '/' ? "" : folder, text);
    char *next = in_real_folder(joined);
    if (!next)
        give_up(EXIT_NOT_FOUND, "cannot follow the link %s: %m", short_path(path));
    char *target = place_of(pack, next);
    struct pack_entry *link = tree_add_link(pack, place_of(pack, path), target);
    /* The walk of its folder may have added the link with its original text, before an include
     * named it. */
    if (link->kind == ENTRY_LINK) {
        free(link->source);
        link->size = strlen(link->source = relative_place(link->place, target));
    }
    free(target);
    free(joined);
    free(folder);
    return next;
}

char *tree_take_links(struct pack *pack, const char *path) {
    /* This gives up on a link that dangles or loops, so the loop below ends. */
    free(real_path(path));
    char *at = must(in_real_folder(path));
    for (char *text = NULL; (text = text_of_link(at)); free(text)) {
        char *next = take_link(pack, at, text);
        free(at);
        at = next;
    }
    return at;
}

struct pack_entry *tree_take_file(struct pack *pack, const char *path) {
    char *real = tree_take_links(pack, path);
    struct pack_entry *entry = tree_add_file(pack, place_of(pack, real), real);
    free(real);
    return entry;
}

static bool is_left_out(struct pack *pack, const char *path) {
    const char *name = basename(path);
    return !strcmp(name, ".git") || !strcmp(name, ".hg") || !strcmp(name, ".svn") ||
           is_excluded(pack, name, path) || is_output(pack, path) ||
           (pack->vetoes && pack->vetoes(pack, path));
}

/* Whether a link is packed as it is, without its target. That holds for one that dangles. Outside
 * the walked folder it also holds for a device, for a folder that holds the app, and for an
 * absolute link to a folder: those mean the system's, wherever the pack runs. */
static bool keeps_its_text(const struct pack *pack, const char *path, const char *text,
                           const char *walked) {
    struct stat status;
    char *real = realpath(path, NULL);
    bool keeps = !real || stat(real, &status) != 0;
    if (!keeps && !S_ISREG(status.st_mode) && !path_below(real, walked) &&
        (*text == '/' || !S_ISDIR(status.st_mode) || path_below(pack->root, real))) {
        if (!pack->vetoes)
            say("the link %s stays as it is, without %s%s", short_path(path), real,
                S_ISDIR(status.st_mode) ? ", unless an include names it" : "");
        keeps = true;
    }
    free(real);
    return keeps;
}

static void take_found(struct pack *pack, const char *path, const char *walked);

static void take_folder(struct pack *pack, const char *path, const char *walked) {
    struct pack_entry *entry = add(pack, place_of(pack, path), ENTRY_FOLDER);
    if (entry->is_walked)
        return;
    entry->is_walked = true;
    if (!path_below(entry->place, "app"))
        entry->source = must(strdup(path));
    struct stat status;
    DIR *folder = opendir(path);
    if (folder && fstat(dirfd(folder), &status) == 0) {
        entry->mode = status.st_mode & ACCESSPERMS;
        /* The pack's own arrival changes the time of the folder that it is written to. */
        bool may_hold_pack = path_below(pack->output, path) || strcmp(path, pack->root) == 0;
        entry->time = may_hold_pack ? 0 : status.st_mtime;
    }
    for (const struct dirent *each = NULL; folder && (errno = 0, each = readdir(folder));) {
        if (!strcmp(each->d_name, ".") || !strcmp(each->d_name, ".."))
            continue;
        char *below = must_format("%s/%s", path[1] ? path : "", each->d_name);
        take_found(pack, below, walked);
        free(below);
    }
    if (!folder || errno)
        give_up(EXIT_BERTH, "cannot read %s: %m", short_path(path));
    closedir(folder);
}

static void take_found(struct pack *pack, const char *path, const char *walked) {
    struct stat status;
    if (is_left_out(pack, path))
        return;
    if (lstat(path, &status) != 0)
        give_up(EXIT_BERTH, "cannot examine %s: %m", short_path(path));
    char *text = S_ISLNK(status.st_mode) ? must(text_of_link(path)) : NULL;
    if (text && keeps_its_text(pack, path, text, walked)) {
        add_link_text(pack, place_of(pack, path), must(strdup(text)));
    } else if (text) {
        char *next = take_link(pack, path, text);
        take_found(pack, next, walked);
        free(next);
    } else if (S_ISDIR(status.st_mode)) {
        take_folder(pack, path, walked);
    } else if (S_ISREG(status.st_mode)) {
        tree_add_file(pack, place_of(pack, path), path);
    } else {
        say("leaving out %s, which is no file, folder or link", short_path(path));
    }
    free(text);
}

void tree_take_all(struct pack *pack, const char *path) {
    char *real = tree_take_links(pack, path);
    take_found(pack, real, real);
    free(real);
}

struct walk {
    void (*visit)(struct pack_entry *entry, void *user);
    void *user;
};

static void visit_node(const void *node, VISIT order, void *argument) {
    const struct walk *walk = argument;
    if (order == postorder || order == leaf)
        walk->visit(*(struct pack_entry *const *)node, walk->user);
}

void tree_walk(const struct pack *pack, void (*visit)(struct pack_entry *entry, void *user),
               void *user) {
    twalk_r(pack->entries, visit_node, &(struct walk){visit, user});
}
