/* Recognizes a kept descriptor by its file's device and inode, and counts the kept descriptors of
 * the whole process against one budget. */
#include "kept_file.h"

#include "lock_files.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUDGET = 128
};

static atomic_int kept_count;

bool kept_file_identify(struct kept_file *file) {
    struct stat status;
    if (fstat(file->number, &status) != 0)
        return false;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return true;
}

bool kept_file_keep(struct kept_file *file) {
    if (file->kept)
        return true;
    /* At 0, 1 or 2 the descriptor would pass for a standard stream that the host has closed. */
    if (file->number <= STDERR_FILENO || (!file->inode && !kept_file_identify(file)))
        return false;
    file->kept = atomic_fetch_add(&kept_count, 1) < BUDGET;
    if (!file->kept)
        atomic_fetch_sub(&kept_count, 1);
    return file->kept;
}

static bool is_same(const struct kept_file *file, const struct stat *status) {
    return status->st_dev == file->device && status->st_ino == file->inode;
}

bool kept_file_is_open(const struct kept_file *file) {
    struct stat status;
    if (!file->inode)
        return file->number >= 0;
    return fstat(file->number, &status) == 0 && is_same(file, &status);
}

bool kept_file_is_at(const struct kept_file *file, const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && is_same(file, &status);
}

/* If the number has come to stand for another file, it is somebody else's and stays open. */
void kept_file_close(struct kept_file *file) {
    struct stat status;
    bool has_status = file->inode && fstat(file->number, &status) == 0;
    if (has_status ? is_same(file, &status) : file->number >= 0 && !file->kept)
        close_sparing_locks(file->number);
    if (file->kept)
        atomic_fetch_sub(&kept_count, 1);
    *file = NO_FILE;
}
