/* Removes the entries of the cache that have not been started for a month. What an app has written
 * into one stays. The pruner takes the lock that a start takes for its daily check, so the two
 * never overlap. */
#include "pack/folders.h"
#include "pack/inventory.h"
#include "stub.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KEPT_DAYS = 30,
    HASH_DIGITS = 32
};

/* The kernel grants a write lease only on a file that nobody else runs, maps or has open, in any
 * namespace. If somebody opens the file during the lease, the kernel sends a signal. That is set to
 * SIGURG, which is ignored by default, while SIGIO would end the stub. */
static bool is_unused(int folder, const char *name, void *user) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return true;
    int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool is = S_ISDIR(status.st_mode)
                  ? folder_each(file, is_unused, user)
                  : fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_WRLCK) == 0;
    close(file);
    return is;
}

static bool is_hash(const char *name, const char *suffix) {
    for (size_t i = 0; i < HASH_DIGITS; i++)
        if (!name[i] || !strchr("0123456789abcdef", name[i]))
            return false;
    return strcmp(name + HASH_DIGITS, suffix) == 0;
}

static bool lock_if_free(int cache, const char *name, int entry) {
    struct stat locked;
    struct stat named;
    return flock(entry, LOCK_EX | LOCK_NB) == 0 && fstat(entry, &locked) == 0 &&
           fstatat(cache, name, &named, AT_SYMLINK_NOFOLLOW) == 0 && named.st_ino == locked.st_ino;
}

/* A partial entry is removed whole, since no app has ever run from it. A finished entry loses its
 * inventory last. So if it is left half removed, it is still due for its check, and is mended. */
static bool prune_entry(int cache, const char *name, void *user) {
    bool is_partial = is_hash(name, PARTIAL);
    int entry = is_partial || is_hash(name, "") ? folder_open(cache, name) : -1;
    if (entry < 0)
        return true;
    if (is_partial && lock_if_free(cache, name, entry)) {
        remove_whole(cache, name);
    } else if (!is_partial && lock_if_free(cache, name, entry) &&
               entry_age(entry) > (int64_t)KEPT_DAYS * DAY && folder_each(entry, is_unused, user)) {
        inventory_remove_own(entry);
        unlinkat(cache, name, AT_REMOVEDIR);
    }
    close(entry);
    return true;
}

void prune(int cache) {
    folder_each(cache, prune_entry, NULL);
}
