/* What the kernel has told the stub: its environment, and where it lies. */
#include "stub.h"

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

const char *variable(const struct stub *stub, const char *name) {
    for (char **entry = stub->environment; *entry; entry++) {
        const char *rest = after(*entry, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

struct words environment_with_room(const struct stub *stub, size_t more) {
    size_t count = count_words(stub->environment);
    char **items = allocate((count + more + 1) * sizeof *items);
    return (struct words){memcpy(items, stub->environment, count * sizeof *items), count};
}

/* The stub's memcmp stops at the first difference, and so at the end of a shorter entry. */
void environment_set(struct words *environment, char *entry) {
    size_t length = (size_t)(strchr(entry, '=') - entry) + 1;
    size_t at = 0;
    while (at < environment->count && memcmp(environment->items[at], entry, length) != 0)
        at++;
    environment->count += at == environment->count;
    environment->items[at] = entry;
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

/* Follows each link, and takes out each "." and "..". `path` is absolute. */
static char *real_path(const char *path) {
    char *real = JOIN("");
    for (int links = 0; *(path += *path == '/');) {
        char *name = JOIN(path);
        char *slash = strchr(name, '/');
        name[slash ? (size_t)(slash - name) : strlen(name)] = '\0';
        path += strlen(name);
        char *text = links < MOST_LINKS ? link_text(JOIN(real, "/", name)) : NULL;
        if (text) {
            links++;
            path = JOIN(text, path);
            real = *text == '/' ? JOIN("") : real;
        } else if (strcmp(name, "..") == 0) {
            real[*real ? last_name(real) - real - 1 : 0] = '\0';
        } else if (*name && strcmp(name, ".") != 0) {
            real = JOIN(real, "/", name);
        }
    }
    return real;
}

/* Without /proc there is only the name by which the stub was started. */
static char *own_path_by_name(void) {
    char here[PATH_MAX];
    if (*own_name() == '/')
        return real_path(own_name());
    return getcwd(here, sizeof here) ? real_path(JOIN(here, "/", own_name())) : JOIN(own_name());
}

char *own_path(void) {
    char *path = link_text("/proc/self/exe");
    return path ? path : own_path_by_name();
}

char *path_of_place(const struct stub *stub, const char *place) {
    return JOIN(stub->files, "/", place);
}
