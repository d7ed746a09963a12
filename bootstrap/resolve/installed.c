/* Looks relative to libberth's own file first, so that an installed tree can be moved, and then in
 * the LIBDIR of the build. */
#include "installed.h"

#include "base/macros.h"
#include "base/paths.h"
#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file of libberth.so; "" if libberth is part of the program. */
static const char *library = "";

/* This is a constructor, since a relative name must be resolved before the host changes its current
 * folder. */
static __attribute__((constructor)) void locate_library(void) {
    static LARGE char absolute[PATH_MAX];
    Dl_info info;
    struct link_map *map = NULL;
    if (dladdr1(&library, &info, (void **)&map, RTLD_DL_LINKMAP))
        library = map->l_name;
    if (library[0] && library[0] != '/' && realpath(library, absolute))
        library = absolute;
}

static char *if_present(char *path) {
    char *real = path ? realpath(path, NULL) : NULL;
    free(path);
    return real;
}

/* Whether `path` belongs to the owner of `file`, to this user or to root. A program in /tmp/x must
 * not load what anyone can put into /tmp/lib. */
static bool belongs_with(const char *path, const char *file) {
    struct stat found;
    struct stat own;
    if (stat(path, &found) != 0 || stat(file, &own) != 0)
        return false;
    errno = EPERM;
    return found.st_uid == own.st_uid || found.st_uid == geteuid() || found.st_uid == 0;
}

/* The path libdir/folder/name, from the folder of `file`; NULL if it is missing or not trusted.
 * `file` is a real path, so each leading ".." can simply drop one of its components. */
static char *beside(const char *file, const char *libdir, const char *folder, const char *name) {
    char *relative = text_format("%s/%s/%s", libdir, folder, name);
    size_t length = (size_t)(strrchr(file, '/') - file);
    const char *rest = relative;
    for (; rest && (starts_with(rest, "./") || (starts_with(rest, "../") && length));
         rest = strchr(rest, '/') + 1)
        length =
            rest[1] == '.' ? (size_t)((const char *)memrchr(file, '/', length) - file) : length;
    char *path = rest ? text_format("%.*s/%s", (int)length, file, rest) : NULL;
    free(relative);
    if (path && belongs_with(path, file))
        return path;
    free(path);
    return NULL;
}

/* The real path of libberth.so, or else of the program. Without /proc there is only the name that
 * this was started by, which must not depend on the current folder. */
static const char *own_file(char path[PATH_MAX]) {
    const char *started_as = (const char *)getauxval(AT_EXECFN);
    ssize_t length = library[0] ? 0 : readlink("/proc/self/exe", path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    if (length > 0)
        return path;
    if (realpath(library[0] ? library : "/proc/thread-self/exe", path))
        return path;
    return !library[0] && errno == ENOENT && started_as && started_as[0] == '/'
               ? realpath(started_as, path)
               : NULL;
}

const char *installed_file(void) {
    static _Atomic(const char *) known;
    char path[PATH_MAX];
    const char *file = known;
    if (!file && own_file(path))
        known = file = text_intern(path);
    return file;
}

/* `folder` is relative to the library's. The build folder keeps its layout whatever LIBDIR is,
 * and has `folder_as_built` instead. */
static char *find(const char *folder, const char *folder_as_built, const char *name) {
    bool may_be_beside = library[0] || !getauxval(AT_SECURE);
    const char *file = may_be_beside ? installed_file() : NULL;
    if (may_be_beside && !file && is_failure_to_look(errno))
        return NULL;
    if (file) {
        char *path = beside(file, library[0] ? "." : BERTH_LIBDIR_FROM_BINDIR, folder, name);
        if (!path && !is_failure_to_look(errno))
            path = beside(file, library[0] ? "." : "../lib", folder_as_built, name);
        if (path || is_failure_to_look(errno))
            return path;
    }
    return if_present(text_format("%s/%s/%s", BERTH_LIBDIR, folder, name));
}

char *installed_module(const char *name) {
    return find("berth", "berth", name);
}

const char *headers_folder(void) {
    static _Atomic(const char *) folder;
    char *header = folder ? NULL : find(BERTH_INCLUDEDIR_FROM_LIBDIR, "../include", "berth_app.h");
    if (header) {
        *strrchr(header, '/') = '\0';
        folder = text_intern(header);
        free(header);
    }
    return folder;
}
