/* Finds a cache folder that no other user can change, and unpacks a pack of one file there. An
 * entry is made under a lock, and gets its name only when it is whole and on disk.
 *
 * The folders must have other names than those of berth 1.1.0, whose packs prune theirs without
 * regard to what an app has written there. */
#include "machine.h"
#include "pack/archive.h"
#include "pack/folders.h"
#include "stub.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_TEMPORARY_NAMES = 100
};

#define NOT_PRIVATE "another user could write there"

struct cache {
    const struct stub *stub;
    uid_t user;
    const char *name; /* of the entry */
    char *folder;
    const char *problem;
    bool is_worth_telling; /* the user has a cache, and would expect it to serve */
};

static bool refuse(struct cache *cache, const char *problem) {
    cache->problem = problem;
    return false;
}

/* Whether only the user or root can rename what the user has in the folder. The owner of "/" counts
 * as root, since in a user namespace root's files seem to belong to another id. */
static bool is_trusted(const struct cache *cache, const struct stat *folder) {
    struct stat top;
    if ((folder->st_mode & (S_IWGRP | S_IWOTH)) && !(folder->st_mode & S_ISVTX))
        return false;
    return folder->st_uid == cache->user || folder->st_uid == 0 ||
           (fstatat(AT_FDCWD, "/", &top, 0) == 0 && folder->st_uid == top.st_uid);
}

static bool enter_private(struct cache *cache);

/* Starts the check again from the link's real path. The folders that hold the link are trusted by
 * now, but not yet those that it leads through. */
static bool follow_link(struct cache *cache, char *slash) {
    *slash = '\0';
    int folder = openat(AT_FDCWD, cache->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char *real = folder < 0 ? NULL : path_of_open(folder);
    close(folder);
    *slash = '/';
    if (!real)
        return refuse(cache, "it lies behind a link that cannot be followed");
    cache->folder = JOIN(real, slash);
    return enter_private(cache);
}

static bool look_or_make(const struct cache *cache, const char *path, const struct stat *above,
                         struct stat *status) {
    if (fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    /* A folder is made only in one of the user's own or in a sticky one, and never directly in "/".
     * So even root makes no home for a user who has none. */
    bool may_make =
        errno == ENOENT && path[1] && (above->st_uid == cache->user || (above->st_mode & S_ISVTX));
    return may_make && (mkdirat(AT_FDCWD, path, S_IRWXU) == 0 || errno == EEXIST) &&
           fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Makes cache->folder if need be, and checks it. Nobody else may be able to enter it, or to rename
 * a folder above it. */
static bool enter_private(struct cache *cache) {
    struct stat above = {.st_uid = cache->user + 1};
    struct stat status;
    for (char *slash = cache->folder; (slash = strchr(slash + 1, '/')); above = status) {
        *slash = '\0';
        bool exists = look_or_make(cache, cache->folder, &above, &status);
        *slash = '/';
        if (!exists)
            return refuse(cache, strerror(errno));
        if (S_ISLNK(status.st_mode) && slash[1])
            return follow_link(cache, slash);
        if (!S_ISDIR(status.st_mode) || !is_trusted(cache, &status))
            return refuse(cache, S_ISREG(status.st_mode) ? strerror(ENOTDIR) : NOT_PRIVATE);
    }
    return (above.st_uid == cache->user && !(above.st_mode & (S_IRWXG | S_IRWXO))) ||
           refuse(cache, NOT_PRIVATE);
}

/* Opens the entry, or returns -1. It sets `problem` if the entry is there but cannot be trusted. */
static int open_entry(struct cache *cache) {
    struct stat status;
    int entry = folder_open(AT_FDCWD, JOIN(cache->folder, cache->name));
    if (entry < 0 && errno == ENOENT)
        return -1;
    if (entry >= 0 && fstat(entry, &status) == 0 && status.st_uid == cache->user &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return entry;
    refuse(cache, entry < 0 && errno != ELOOP ? strerror(errno) : NOT_PRIVATE);
    close(entry);
    return -1;
}

static bool has_entry(struct cache *cache) {
    int entry = open_entry(cache);
    bool is_whole = entry >= 0 && (entry_seems_whole(entry) ||
                                   (flock(entry, LOCK_SH) == 0 && entry_is_whole(entry)));
    close(entry);
    return is_whole;
}

/* Gives the partial entry, locked and empty. While this start has waited, another may have finished
 * that folder or removed it; then -1 with ENOENT. */
static int lock_partial(int folder, const char *partial) {
    struct stat locked;
    struct stat named;
    int entry = mkdirat(folder, partial, S_IRWXU) == 0 || errno == EEXIST
                    ? folder_open(folder, partial)
                    : -1;
    if (entry < 0)
        return -1;
    if (flock(entry, LOCK_EX) == 0 && fstat(entry, &locked) == 0 &&
        fstatat(folder, partial, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        (errno = ENOENT, locked.st_ino == named.st_ino) && remove_content(entry))
        return entry;
    close(entry);
    return -1;
}

/* SIGXFSZ is ignored meanwhile, so that a limit on file sizes is an error and does not kill the
 * stub. The old action is put back for the program to inherit. */
static enum pack_verdict unpack(const struct stub *stub, int entry) {
    uintptr_t action[4] = {(uintptr_t)SIG_IGN};
    struct archive *archive = allocate(sizeof *archive);
    archive_begin(archive, stub->file, &stub->note);
    system_call_with(SYS_rt_sigaction, (uintptr_t[6]){SIGXFSZ, (uintptr_t)action, (uintptr_t)action,
                                                      sizeof(uint64_t)});
    enum pack_verdict verdict = archive_unpack(archive, entry);
    system_call_with(SYS_rt_sigaction,
                     (uintptr_t[6]){SIGXFSZ, (uintptr_t)action, 0, sizeof(uint64_t)});
    return verdict;
}

/* Makes the fresh copy the entry, or mends the entry from it. */
static bool put_in_place(struct cache *cache, int folder, const char *partial, int fresh) {
    if (syncfs(fresh) != 0)
        return false;
    if (renameat(folder, partial, folder, cache->name) == 0)
        return true;
    int entry = errno == ENOTEMPTY || errno == EEXIST ? open_entry(cache) : -1;
    bool is_mended = entry >= 0 && flock(entry, LOCK_EX) == 0 && entry_mend(entry, fresh);
    close(entry);
    if (is_mended)
        remove_whole(folder, partial);
    return is_mended;
}

/* Returns false without a `problem` if another start has taken the partial entry away. The caller
 * then tries again. */
static bool make_entry(struct cache *cache, int folder) {
    const char *partial = JOIN(cache->name, PARTIAL);
    int fresh = lock_partial(folder, partial);
    if (fresh < 0)
        return refuse(cache, errno == ENOENT ? NULL : strerror(errno));
    bool is_late = has_entry(cache) || cache->problem;
    enum pack_verdict verdict = is_late ? PACK_GOOD : unpack(cache->stub, fresh);
    if (!is_late && !verdict && !put_in_place(cache, folder, partial, fresh))
        verdict = PACK_FAILED;
    if (verdict)
        refuse(cache, verdict_in_words(verdict));
    if (verdict || is_late)
        remove_whole(folder, partial);
    close(fresh);
    if (verdict && verdict != PACK_FAILED)
        give_up(JOIN("cannot run ", own_name(), ": ", cache->problem));
    return !cache->problem;
}

/* Old entries are pruned first, which may make room for the new one. */
static bool try_unpacking(struct cache *cache) {
    bool is_made = false;
    struct statfs system;
    int folder = folder_open(AT_FDCWD, cache->folder);
    if (folder < 0)
        return refuse(cache, strerror(errno));
    if (fstatfs(folder, &system) == 0 && (system.f_flags & ST_NOEXEC)) {
        refuse(cache, "it is mounted noexec");
    } else {
        prune(folder);
        is_made = make_entry(cache, folder);
    }
    cache->is_worth_telling = cache->problem != NULL;
    close(folder);
    return is_made;
}

/* `folder` ends with a slash. */
static bool serve_from(struct cache *cache, char *folder) {
    cache->folder = folder;
    cache->problem = NULL;
    cache->is_worth_telling = false;
    while (enter_private(cache) && !has_entry(cache) && !cache->problem)
        if (try_unpacking(cache))
            break;
    return !cache->problem;
}

static char *complaint_of(const struct cache *cache) {
    return JOIN("cannot unpack into ", cache->folder, ": ", cache->problem);
}

/* Another user can take any name in a temporary folder, so further names are tried. */
static bool serve_from_temporary(struct cache *cache, const char *base) {
    for (uint64_t i = 0; i < MOST_TEMPORARY_NAMES; i++) {
        if (serve_from(cache, JOIN(base, "/berth-unpacked-", digits_of(cache->user, 10, 1),
                                   i ? "-" : "", digits_of(i, 10, 0), "/")))
            return true;
        if (cache->is_worth_telling)
            break;
    }
    return false;
}

static const char *absolute_variable(const struct stub *stub, const char *name) {
    const char *value = variable(stub, name);
    return value && *value == '/' ? value : NULL;
}

/* The user's cache folder, or NULL if there is none. */
static const char *users_cache(const struct stub *stub) {
    const char *base = absolute_variable(stub, "XDG_CACHE_HOME");
    const char *home = absolute_variable(stub, "HOME");
    return base || !home ? base : JOIN(home, "/.cache");
}

static const char *temporary_folder(const struct stub *stub) {
    const char *folder = absolute_variable(stub, "TMPDIR");
    return folder ? folder : "/tmp";
}

const char *cache_for_sites(const struct stub *stub) {
    struct cache cache = {stub, (uid_t)getauxval(AT_EUID)};
    const char *users = users_cache(stub);
    cache.folder = users ? JOIN(users, "/berth/sites/") : NULL;
    if (users && enter_private(&cache))
        return cache.folder;
    cache.folder = JOIN(temporary_folder(stub), "/berth-sites-", digits_of(cache.user, 10, 1), "/");
    return enter_private(&cache) ? cache.folder : NULL;
}

const char *cache_entry(const struct stub *stub) {
    const uint64_t *hash = stub->note.header.payload_hash;
    struct cache cache = {stub, (uid_t)getauxval(AT_EUID),
                          JOIN(digits_of(hash[0], 16, 16), digits_of(hash[1], 16, 16))};
    const char *users = users_cache(stub);
    if (users && serve_from(&cache, JOIN(users, "/berth/unpacked/")))
        return JOIN(cache.folder, cache.name);
    const char *complaint = cache.problem ? complaint_of(&cache) : NULL;
    bool is_worth_telling = cache.is_worth_telling;
    bool is_served = serve_from_temporary(&cache, temporary_folder(stub));
    if (complaint && (is_worth_telling || !is_served))
        warn(JOIN(complaint, is_served ? "; using " : "", is_served ? cache.folder : ""));
    if (!is_served)
        give_up(JOIN(complaint_of(&cache),
                     "; name another folder in XDG_CACHE_HOME. If nothing here may be written, use "
                     "a folder pack, which unpacks nothing: berth pack --unpack -o FOLDER/ ",
                     last_name(stub->path)));
    return JOIN(cache.folder, cache.name);
}
