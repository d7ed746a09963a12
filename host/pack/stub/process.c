/* What the kernel has told the stub: its environment, and where it lies. */
#include "stub.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40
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

void environment_set(struct words *environment, char *entry) {
    char *name = JOIN(entry);
    strchr(name, '=')[1] = '\0';
    size_t at = 0;
    while (at < environment->count && !after(environment->items[at], name))
        at++;
    environment->count += at == environment->count;
    environment->items[at] = entry;
}

static char *link_text(const char *path) {
    char text[PATH_MAX];
    ssize_t length = readlinkat(AT_FDCWD, path, text, sizeof text - 1);
    text[length > 0 ? length : 0] = '\0';
    return length > 0 ? JOIN(text) : NULL;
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
