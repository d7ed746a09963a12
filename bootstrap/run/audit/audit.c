/* The audit module. It links nothing, not even libc, of which it would get a second copy. */
#include "audit.h"

#include "machine.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

#define EXPORTED __attribute__((visibility("default")))

struct piece {
    const char *bytes;
    size_t length;
};

static const char *libraries = "";
static const char *folders = "";
static char answer[4096]; /* ld.so holds its lock from the question until it has used this */

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix, size_t length) {
    for (; length; length--)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

#define AFTER(text, literal) after(text, literal, sizeof(literal) - 1)

static size_t read_number(const char **text) {
    size_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (size_t)(**text - '0');
    return number;
}

static struct piece next_piece(const char **row) {
    size_t length = read_number(row);
    struct piece piece = {*row + 1, length};
    *row = piece.bytes + length;
    return piece;
}

/* The piece, then "/" and the name if there is one. */
static char *compose(struct piece piece, const char *name) {
    size_t at = 0;
    for (; at < piece.length && at < sizeof answer - 2; at++)
        answer[at] = piece.bytes[at];
    if (name)
        answer[at++] = '/';
    while (name && *name && at < sizeof answer - 1)
        answer[at++] = *name++;
    answer[at] = '\0';
    return answer;
}

static __attribute__((constructor)) void take_entries(int argc, char **argv, char **environment) {
    size_t count = 0;
    (void)argc;
    (void)argv;
    while (environment[count])
        count++;
    if (count < AUDIT_ENTRIES || !AFTER(environment[count - 2], AUDIT_LIBRARIES) ||
        !AFTER(environment[count - 1], AUDIT_FOLDERS))
        return;
    libraries = AFTER(environment[count - 2], AUDIT_LIBRARIES);
    folders = AFTER(environment[count - 1], AUDIT_FOLDERS);
    /* Some runtimes find the auxiliary vector by walking past the environment's end. */
    char **end = environment + count - AUDIT_ENTRIES;
    for (size_t i = 0; i <= AUDIT_ENTRIES; i++)
        end[i] = i % 2 ? (char *)AT_IGNORE : NULL;
}

EXPORTED unsigned la_version(unsigned version) {
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

static bool has_slash(const char *name) {
    while (*name && *name != '/')
        name++;
    return *name;
}

/* As in a context, what is no library for this processor is passed over. */
static bool is_library(const char *path) {
    static Elf64_Ehdr header;
    long file = system_call(SYS_openat, (uintptr_t)AT_FDCWD, (uintptr_t)path,
                            O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return false;
    long size = system_call(SYS_read, (uintptr_t)file, (uintptr_t)&header, sizeof header);
    system_call(SYS_close, (uintptr_t)file, 0, 0);
    return size == sizeof header && AFTER((const char *)header.e_ident, ELFMAG) &&
           header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == MACHINE_ELF_CODE;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    for (const char *row = libraries; flag == LA_SER_ORIG && *row;) {
        struct piece known = next_piece(&row);
        struct piece path = next_piece(&row);
        const char *rest = after(name, known.bytes, known.length);
        if (rest && !*rest)
            return compose(path, NULL);
    }
    /* What the program opens later is looked for in the search path first. */
    for (const char *row = folders; flag == LA_SER_ORIG && *row && !has_slash(name);)
        if (is_library(compose(next_piece(&row), name)))
            return answer;
    return (char *)name;
}

EXPORTED void la_preinit(uintptr_t *cookie) {
    (void)cookie;
    for (const char *row = libraries; *row;) {
        next_piece(&row);
        const char *number = AFTER(compose(next_piece(&row), NULL), AUDIT_DESCRIPTOR);
        if (number)
            system_call(SYS_close, read_number(&number), 0, 0);
    }
}
