/* Finds the stub's own path, with or without /proc, and takes paths apart. */
#include "stub.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40,
    USUAL_PATH = 256
};

const char *own_name(void) {
    return (const char *)getauxval(AT_EXECFN);
}

/* It starts with little room, since each page that is touched slows the start. */
static char *link_text(const char *path) {
    for (size_t room = USUAL_PATH;; room *= 4) {
        char *text = __builtin_alloca(room);
        ssize_t length = readlinkat(AT_FDCWD, path, text, room);
        if (length <= 0)
            return NULL;
        if ((size_t)length < room)
            return memcpy(allocate((size_t)length + 1), text, (size_t)length);
    }
}

char *path_of_open(int file) {
    return link_text(JOIN("/proc/self/fd/", digits_of((uint64_t)file, 10, 1)));
}

const char *last_name(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/')
        name--;
    return name;
}

char *folder_of(const char *path) {
    char *folder = JOIN(path);
    folder[last_name(path) - path] = '\0';
    return folder;
}

static size_t length_of_name(const char *path) {
    const char *slash = strchr(path, '/');
    return slash ? (size_t)(slash - path) : strlen(path);
}

/* Follows each link, and takes out each "." and "..". A relative path starts from `folder`, which
 * is real, and is "" for the root. NULL if a part cannot be examined, or there are too many links.
 */
static char *real_path(const char *folder, const char *path, int most_links) {
    folder = *path == '/' ? "" : folder;
    char *real = JOIN(folder, "/", path); /* it has room for the result */
    char *end = real + strlen(folder);
    for (size_t length = 0; *path; path += length + (path[length] == '/')) {
        length = length_of_name(path);
        bool is_only_dots = length <= 2 && memcmp(path, "..", length) == 0;
        if (is_only_dots && length == 2)
            while (end > real && *--end != '/') {
            }
        if (is_only_dots)
            continue;
        *end = '/';
        ((char *)memcpy(end + 1, path, length))[length] = '\0';
        const char *text = link_text(real);
        if (text && most_links) {
            *end = '\0';
            return real_path(real, JOIN(text, path + length), most_links - 1);
        }
        if (text || errno != EINVAL)
            return NULL;
        end += 1 + length;
    }
    *end = '\0';
    return real;
}

/* It starts with little room, as link_text does. */
static char *own_path_by_name(int most_links) {
    if (*own_name() == '/')
        return real_path("", own_name(), most_links);
    for (size_t room = USUAL_PATH; room <= PATH_MAX; room *= 4) {
        char *here = __builtin_alloca(room);
        if (!getcwd(here, room))
            continue;
        if (*here != '/')
            return NULL;
        return real_path(here[1] ? here : "", own_name(), most_links);
    }
    return NULL;
}

const char *own_path_without_links(void) {
    return own_path_by_name(0);
}

/* Without /proc there is only the name by which the stub was started. */
const char *own_path(void) {
    const char *path = link_text("/proc/self/exe");
    path = path ? path : own_path_by_name(MOST_LINKS);
    return path ? path : own_name();
}

char *path_of_place(const struct stub *stub, const char *place) {
    return JOIN(stub->files, "/", place);
}
