/* Reads an inventory, which writer.c has written, and compares its items with the folder by kind,
 * size and hash. It follows no link below that folder, so that it never removes a file
 * elsewhere. */
#include "inventory.h"

#include "folders.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_READ = 512,
    GROWTH = 8,
    LARGEST_READ = FIRST_READ * GROWTH * GROWTH
};
_Static_assert(LARGEST_READ >
                   2 * sizeof(struct inventory_item) + (DEEPEST_ENTRY + 1) * (NAME_MAX + 1UL),
               "one read holds any item");

uint64_t inventory_hash(const struct hash *content) {
    uint64_t whole[2];
    hash_finish(content, whole);
    return whole[0];
}

int inventory_open(int folder, int flags) {
    return inventory_open_with_status(folder, flags, &(struct stat){0});
}

int inventory_open_with_status(int folder, int flags, struct stat *status) {
    uint64_t size = 0;
    int file = openat(folder, INVENTORY_NAME, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || (pread(file, &size, sizeof size, 0) == sizeof size &&
                     fstat(file, status) == 0 && size == (uint64_t)status->st_size))
        return file;
    close(file);
    return -1;
}

/* The item that begins at `at`, if all of it lies before `end`. */
static const struct inventory_item *whole_item(const char *at, const char *end) {
    const struct inventory_item *item = (const void *)at;
    size_t room = (size_t)(end - at);
    if (room < sizeof *item || item->path_size > room - sizeof *item || !item->path_size ||
        item->path_size % sizeof(uint64_t))
        return NULL;
    return at[sizeof *item + item->path_size - 1] ? NULL : item;
}

struct reading {
    int inventory;
    inventory_visitor *visit;
    void *user;
    uint64_t offset;
    bool is_done;
};

/* Visits the whole items among the next bytes. False if a visit or the read has failed. */
static bool visit_some(struct reading *reading, size_t room_size) {
    void *room = __builtin_alloca(room_size);
    ssize_t size = pread(reading->inventory, room, room_size, (off_t)reading->offset);
    const char *at = room;
    const char *end = at + (size < 0 ? 0 : size);
    for (const struct inventory_item *item; (item = whole_item(at, end));) {
        if (!reading->visit(item, (const char *)(item + 1), reading->offset, reading->user))
            return false;
        at += sizeof *item + item->path_size;
        reading->offset += sizeof *item + item->path_size;
    }
    reading->is_done = at == end && (size_t)size < room_size;
    return size >= 0;
}

/* The reads begin small, since each page of stack that is touched slows a start, and a start looks
 * only at the first items. */
bool inventory_each(int inventory, inventory_visitor *visit, void *user) {
    struct reading reading = {inventory, visit, user, .offset = sizeof(uint64_t)};
    for (size_t size = FIRST_READ; !reading.is_done; size *= size < LARGEST_READ ? GROWTH : 1) {
        uint64_t before = reading.offset;
        if (!visit_some(&reading, size) || (size == LARGEST_READ && reading.offset == before))
            break;
    }
    return reading.is_done;
}

/* Opens the folder that holds the path's last component, and sets *name to that component. Returns
 * -1 if the way leads through ".." or a link. berth has not made such a link, and it may lead to
 * the user's own files. */
static int open_parent(int top, const char *path, const char **name) {
    int folder = folder_open(top, ".");
    char part[NAME_MAX + 1];
    for (const char *slash; folder >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        size_t length = slash - path <= NAME_MAX ? (size_t)(slash - path) : 0;
        ((char *)memcpy(part, path, length))[length] = '\0';
        int below = strcmp(part, "..") == 0 ? -1 : folder_open(folder, part);
        close(folder);
        folder = below;
    }
    *name = path;
    return folder;
}

static bool has_content(int folder, const char *name, const struct inventory_item *item) {
    char piece[1 << 15];
    struct hash hash = {0};
    ssize_t got = 0;
    if (item->kind == ENTRY_LINK) {
        got = readlinkat(folder, name, piece, PATH_MAX);
        hash_more(&hash, piece, got > 0 ? (size_t)got : 0);
        return inventory_hash(&hash) == item->hash;
    }
    int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    for (off_t at = 0; (got = pread(file, piece, sizeof piece, at)) > 0; at += got)
        hash_more(&hash, piece, (size_t)got);
    close(file);
    return got == 0 && inventory_hash(&hash) == item->hash;
}

static bool is_as_written(int folder, const char *name, const struct inventory_item *item) {
    struct stat status;
    if (folder < 0 || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (item->kind == ENTRY_FOLDER)
        return S_ISDIR(status.st_mode);
    return (status.st_mode & S_IFMT) == (item->kind == ENTRY_LINK ? S_IFLNK : S_IFREG) &&
           (uint64_t)status.st_size == item->size && has_content(folder, name, item);
}

bool inventory_is_unchanged(int folder, const struct inventory_item *item, const char *path) {
    const char *name = NULL;
    int parent = open_parent(folder, path, &name);
    bool is_unchanged = is_as_written(parent, name, item);
    close(parent);
    return is_unchanged;
}

/* A folder that still holds the app's files stays, since the kernel removes only an empty one. */
static bool remove_if_own(const struct inventory_item *item, const char *path, uint64_t offset,
                          void *top) {
    const char *name = NULL;
    int parent = open_parent(*(int *)top, path, &name);
    (void)offset;
    if (is_as_written(parent, name, item))
        unlinkat(parent, name, item->kind == ENTRY_FOLDER ? AT_REMOVEDIR : 0);
    close(parent);
    return true;
}

void inventory_remove_own(int folder) {
    int inventory = inventory_open(folder, O_RDONLY);
    if (inventory < 0)
        return;
    if (inventory_each(inventory, remove_if_own, &folder))
        unlinkat(folder, INVENTORY_NAME, 0);
    close(inventory);
}
