/* Checks an entry of the cache against its inventory, and mends it from a fresh copy. A cleaner or
 * a failing disk may have taken files, or the ends of files. A file that the app has changed is
 * left as it is. The inventory's time is that of the last full check. */
#include "stub.h"

#include "pack/folders.h"
#include "pack/inventory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    /* The check of one file takes about a thousandth of the smallest program's start. */
    CHECKED_AT_EACH_START = 48
};

struct check {
    int entry;
    int inventory;
    uint64_t left; /* how many more items to look at */
    bool is_quick;
    bool is_damaged;
};

static int open_with_age(int entry, int64_t *age) {
    struct stat status;
    struct timespec now = {0};
    int inventory = inventory_open_with_status(entry, O_RDONLY, &status);
    clock_gettime(CLOCK_REALTIME, &now);
    *age = inventory < 0 ? -1 : now.tv_sec - status.st_mtime;
    return inventory;
}

int64_t entry_age(int entry) {
    int64_t age = 0;
    close(open_with_age(entry, &age));
    return age;
}

static bool is_lost(int entry, const struct inventory_item *item, const char *path) {
    struct stat status;
    if (item->is_taken)
        return false;
    return fstatat(entry, path, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
           (S_ISREG(status.st_mode) && (uint64_t)status.st_size < item->size);
}

/* A lost folder shows in its lost files, so the quick check skips the folders that are not
 * empty. */
static bool check_item(const struct inventory_item *item, const char *path, uint64_t offset,
                       void *user) {
    struct check *check = user;
    (void)offset;
    if (!(check->is_quick && item->kind == ENTRY_FOLDER && item->size))
        check->is_damaged = is_lost(check->entry, item, path);
    return !check->is_damaged && --check->left;
}

static bool passes(struct check check) {
    return inventory_each(check.inventory, check_item, &check) ||
           (!check.is_damaged && !check.left);
}

bool entry_seems_whole(int entry) {
    int64_t age = 0;
    int inventory = open_with_age(entry, &age);
    bool is_whole = inventory >= 0 && age < DAY && age > -DAY &&
                    passes((struct check){entry, inventory, CHECKED_AT_EACH_START, true});
    close(inventory);
    return is_whole;
}

bool entry_is_whole(int entry) {
    int inventory = inventory_open(entry, O_RDONLY);
    bool is_whole = passes((struct check){entry, inventory, UINT64_MAX});
    if (is_whole)
        futimens(inventory, NULL);
    close(inventory);
    return is_whole;
}

/* Whether all that the first file has is also at the start of the second. */
static bool is_beginning_of(int damaged, int fresh, const char *name) {
    char pieces[2][1 << 14];
    int files[] = {openat(damaged, name, O_RDONLY | O_CLOEXEC),
                   openat(fresh, name, O_RDONLY | O_CLOEXEC)};
    ssize_t got = 0;
    for (off_t at = 0; (got = pread(files[0], pieces[0], sizeof *pieces, at)) > 0; at += got)
        if (pread(files[1], pieces[1], (size_t)got, at) != got ||
            memcmp(pieces[0], pieces[1], (size_t)got) != 0)
            break;
    close(files[0]);
    close(files[1]);
    return got == 0;
}

static bool mend_one(int fresh, const char *name, void *user) {
    int damaged = *(int *)user;
    struct stat wanted;
    struct stat found;
    if (fstatat(fresh, name, &wanted, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (fstatat(damaged, name, &found, AT_SYMLINK_NOFOLLOW) != 0 ||
        (S_ISREG(found.st_mode) && S_ISREG(wanted.st_mode) && found.st_size < wanted.st_size &&
         is_beginning_of(damaged, fresh, name)))
        return renameat(fresh, name, damaged, name) == 0;
    if (!S_ISDIR(found.st_mode) || !S_ISDIR(wanted.st_mode))
        return true;
    int below[] = {folder_open(damaged, name), folder_open(fresh, name)};
    bool is_mended = folder_each(below[1], mend_one, &below[0]);
    close(below[0]);
    close(below[1]);
    return is_mended;
}

/* An item that still seems lost after the mending is the app's doing. It is marked, so that it does
 * not set off another mending. */
static bool mark_if_taken(const struct inventory_item *item, const char *path, uint64_t offset,
                          void *user) {
    const struct check *check = user;
    struct inventory_item marked = *item;
    marked.is_taken = true;
    return !is_lost(check->entry, item, path) ||
           pwrite(check->inventory, &marked, sizeof marked, (off_t)offset) == sizeof marked;
}

bool entry_mend(int entry, int fresh) {
    /* The inventory is then missing too, so the fresh one takes its place. */
    unlinkat(entry, INVENTORY_NAME, 0);
    if (!folder_each(fresh, mend_one, &entry))
        return false;
    struct check check = {entry, inventory_open(entry, O_RDWR)};
    bool is_marked = check.inventory < 0 || inventory_each(check.inventory, mark_if_taken, &check);
    close(check.inventory);
    return is_marked;
}
