/* Where the stub lies, and the parts of paths. */
#include "stub.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40,
    USUAL_PATH = 256,
    STUBS_HEAD = 512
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
 * is real, and is "" for the root. NULL if a part cannot be examined. */
static char *real_path(const char *folder, const char *path, int links) {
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
        if (text && links < MOST_LINKS) {
            *end = '\0';
            return real_path(real, JOIN(text, path + length), links + 1);
        }
        if (text || errno != EINVAL)
            return NULL;
        end += 1 + length;
    }
    *end = '\0';
    return real;
}

/* It starts with little room, as link_text does. */
static char *own_path_by_name(void) {
    if (*own_name() == '/')
        return real_path("", own_name(), 0);
    for (size_t room = USUAL_PATH; room <= PATH_MAX; room *= 4) {
        char *here = __builtin_alloca(room);
        if (getcwd(here, room))
            return *here == '/' ? real_path(here[1] ? here : "", own_name(), 0) : NULL;
    }
    return NULL;
}

/* The first bytes have the stub's sizes and its build id. */
static bool begins_with_this_stub(int file) {
    extern const char own_header[] __asm__("__ehdr_start");
    char head[STUBS_HEAD];
    return pread(file, head, sizeof head, 0) == sizeof head &&
           memcmp(head, own_header, sizeof head) == 0;
}

/* A process's first look into /proc takes a fortieth of the smallest program's start, so the name
 * is tried first. That may be a script's, or a descriptor's that exec has closed. It may also have
 * passed to another pack since; with the same stub, that is as if the start had come later. */
void open_own_file(struct stub *stub) {
    const int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC;
    stub->file = openat(AT_FDCWD, own_name(), flags);
    bool is_named = begins_with_this_stub(stub->file);
    const char *path = is_named ? own_path_by_name() : NULL;
    path = path ? path : link_text("/proc/self/exe");
    stub->path = path ? path : own_name();
    if (is_named)
        return;
    close(stub->file);
    stub->file = openat(AT_FDCWD, path ? "/proc/self/exe" : own_name(), flags);
}

char *path_of_place(const struct stub *stub, const char *place) {
    return JOIN(stub->files, "/", place);
}
