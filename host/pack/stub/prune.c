/* Removing entries that have not been started for a month. A start marks its entry under a shared
 * lock, and the pruner reads that mark under an exclusive one. */
#include "pack/folders.h"
#include "stub.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    DAY = 24 * 60 * 60,
    KEPT_DAYS = 30,
    HASH_DIGITS = 32
};

static time_t age_of(time_t last_used) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec - last_used;
}

bool entry_refresh(const char *path, time_t last_used) {
    struct stat status;
    if (age_of(last_used) < DAY)
        return true;
    int entry = folder_open(AT_FDCWD, path);
    flock(entry, LOCK_SH);
    futimens(entry, NULL);
    close(entry);
    return fstatat(AT_FDCWD, path, &status, 0) == 0;
}

/* The kernel grants a write lease only on a file that nobody else runs, maps or has open, in any
 * namespace. Should somebody open it in that instant, it sends a signal; SIGURG does nothing. */
static bool is_unused(int folder, const char *name) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return true;
    int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool is = S_ISDIR(status.st_mode)
                  ? folder_each(file, is_unused)
                  : fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_WRLCK) == 0;
    close(file);
    return is;
}

/* An entry loses its name first, so that none is ever seen half removed. */
static bool prune_entry(int cache, const char *name) {
    char partial[HASH_DIGITS + sizeof PARTIAL];
    struct stat status;
    struct stat named;
    int entry = strlen(name) >= HASH_DIGITS ? folder_open(cache, name) : -1;
    if (entry < 0)
        return true;
    memcpy(partial, name, HASH_DIGITS);
    memcpy(partial + HASH_DIGITS, PARTIAL, sizeof PARTIAL);
    if (flock(entry, LOCK_EX | LOCK_NB) == 0 && fstat(entry, &status) == 0 &&
        fstatat(cache, name, &named, AT_SYMLINK_NOFOLLOW) == 0 && named.st_ino == status.st_ino &&
        (strcmp(name, partial) == 0 ||
         (age_of(status.st_mtime) > (time_t)KEPT_DAYS * DAY && folder_each(entry, is_unused) &&
          renameat(cache, name, cache, partial) == 0)))
        remove_whole(cache, partial);
    close(entry);
    return true;
}

void prune(int cache) {
    folder_each(cache, prune_entry);
}
