/* Puts the mirror's root before a path, and asks the kernel what is there. The system's path is
 * then the tail of the same buffer. It makes bare system calls, since the stub's errno is not safe
 * for threads. pack/mirror.c has built the mirror. */
#include "mirror.h"

#include "arch/calls.h"
#include "pack/archive.h"
#include "stub.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    /* The room for the current folder, which is small since the caller's stack may be. From a
     * longer folder, relative paths are not redirected. */
    LONGEST_FOLDER = 1024
};

static const char *all_files;
static const char *root;
static size_t root_length;
static atomic_bool has_given_folder; /* some path has been led to a packed folder */
/* The hash of the latest current folder. Its lowest bit says whether the mirror has that folder. */
static _Atomic uint64_t latest_folder;

void mirror_begin(const char *files) {
    all_files = JOIN(files, "/");
    root = JOIN(files, "/" MIRROR_PLACE);
    root_length = strlen(root);
}

size_t mirror_room(size_t length) {
    return 2 * root_length + LONGEST_FOLDER + length + sizeof "//" PARTIAL_MARK;
}

bool is_in_pack(const char *path) {
    return after(path, all_files);
}

bool mirror_strip(char *path) {
    const char *rest = after(path, root);
    if (!rest || (*rest && *rest != '/'))
        return false;
    rest = *rest ? rest : "/";
    while ((*path++ = *rest++)) {
    }
    return true;
}

/* 0 if there is no such file. */
static mode_t type_of(const char *path) {
    struct stat status = {0};
    return SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

static bool is_partial(char *folder) {
    char *end = folder + strlen(folder);
    memcpy(end, "/" PARTIAL_MARK, sizeof "/" PARTIAL_MARK);
    bool is = type_of(folder);
    *end = '\0';
    return is;
}

/* `packed` is the root, followed by the system's path. */
static bool packed_wins(char *packed, enum purpose purpose) {
    mode_t type = type_of(packed);
    if (type != S_IFDIR)
        return type;
    if ((purpose == TO_ENTER || is_partial(packed)) && type_of(packed + root_length))
        return false;
    has_given_folder = true;
    return true;
}

/* Whether the mirror has the current folder. The answer is remembered, since most programs run in a
 * folder that the mirror lacks. Their relative paths then need no lookup. */
static bool has_current_folder(const char *packed) {
    struct hash hash = {0};
    uint64_t whole[2];
    hash_more(&hash, packed, strlen(packed));
    hash_finish(&hash, whole);
    uint64_t known = latest_folder;
    if (known >> 1 != whole[0] >> 1)
        latest_folder = known = (whole[0] & ~(uint64_t)1) | (type_of(packed) == S_IFDIR);
    return known & 1;
}

static bool is_step_up(const char *at) {
    return at[0] == '.' && at[1] == '.' && (!at[2] || at[2] == '/');
}

/* The first component that is "..", or NULL. */
static const char *first_step_up(const char *path) {
    for (const char *at = path; *at; at++)
        if ((at == path || at[-1] == '/') && is_step_up(at))
            return at;
    return NULL;
}

/* Whether the path has more ".." than folders before them. It would lead out of the mirror, to the
 * pack's other files. */
static bool climbs_above_root(const char *path) {
    int depth = 0;
    for (const char *at = path + 1; depth >= 0 && *at; at++)
        if (at[-1] == '/' && *at != '/' && !(at[0] == '.' && (!at[1] || at[1] == '/')))
            depth += is_step_up(at) ? -1 : 1;
    return depth < 0;
}

/* Removes each ".." with the component before it, without regard to links. */
static void remove_steps_up(char *path) {
    char *out = path;
    for (const char *at = path; *at;) {
        if (at[0] == '/' && (at[1] == '/' || (at[1] == '.' && (!at[2] || at[2] == '/')))) {
            at += at[1] == '/' ? 1 : 2;
        } else if (at[0] == '/' && is_step_up(at + 1)) {
            while (out > path && *--out != '/') {
            }
            at += sizeof "/.." - 1;
        } else {
            *out++ = *at++;
        }
    }
    if (out == path)
        *out++ = '/';
    *out = '\0';
}

/* Chooses for a path whose first ".." is at `step`. It may step up from a folder that only the
 * system or only the pack has, to a file of the other's. */
static const char *choose_across(char *packed, char *step, enum purpose purpose) {
    char *systems = packed + root_length;
    *step = '\0';
    bool starts_in_system = type_of(systems) == S_IFDIR;
    bool starts_in_pack = type_of(packed) == S_IFDIR;
    *step = '.';
    if (!(starts_in_system || starts_in_pack) || type_of(systems))
        return NULL;
    remove_steps_up(systems);
    if (purpose != TO_CHANGE && packed_wins(packed, purpose))
        return packed;
    return starts_in_system ? NULL : systems;
}

const char *mirror_choose(char *room, const char *path, enum purpose purpose) {
    char *systems = (char *)memcpy(room, root, root_length) + root_length;
    char *end = systems;
    bool is_from_pack = false;
    if (*path != '/') {
        if (SYSTEM_CALL(SYS_getcwd, systems, root_length + LONGEST_FOLDER) < 0 || *systems != '/')
            return NULL;
        is_from_pack = mirror_strip(systems);
        if (!is_from_pack && !first_step_up(path) && !has_current_folder(room))
            return NULL;
        end += strlen(systems);
        *end++ = '/';
    }
    memcpy(end, path, strlen(path) + 1);
    char *step = (char *)first_step_up(systems);
    if (purpose != TO_CHANGE && !(step && climbs_above_root(systems)) && packed_wins(room, purpose))
        return room;
    const char *across = step ? choose_across(room, step, purpose) : NULL;
    return across || !is_from_pack ? across : systems;
}

/* It climbs from the folder by "..", until it meets the mirror's root or can go no further. */
bool mirror_has_folder(int folder) {
    char up[3 * DEEPEST_ENTRY + sizeof "."] = ".";
    struct stat top = {0};
    struct stat at = {0};
    struct stat below = {0};
    if (!has_given_folder || SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, root, &top) != 0)
        return false;
    for (char *end = up + 1; SYSTEM_CALL(SYS_newfstatat, folder, up, &at) == 0 &&
                             at.st_dev == top.st_dev && at.st_ino != below.st_ino;
         end += 3) {
        if (at.st_ino == top.st_ino || end == up + sizeof up - 1)
            return at.st_ino == top.st_ino;
        memcpy(end, "/..", sizeof "/..");
        below = at;
    }
    return false;
}
