/* The audit module's entry points, which ld.so calls (see rtld-audit(7)). For each name that ld.so
 * is about to search for, it gives the path that berth has resolved. Failing that, it looks in the
 * search path or asks the launcher. */
#include "audit.h"

#include "glibc/library_names.h"
#include "machine.h"
#include "parts.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const char *libraries = "";
static const char *folders = "";
static const char *launcher = "";
static char **first_environment;
static libc_visitor *visit_libc;
static bool is_wanted;
static bool asks_always;
static bool asks_early;
static bool has_own_glibc;
static bool has_started; /* the libraries that berth has resolved are loaded */

static bool has_letter(struct piece piece, const char *letter) {
    for (size_t i = 0; i < piece.length; i++)
        if (piece.bytes[i] == *letter)
            return true;
    return false;
}

static void take_options(const char *row) {
    struct piece letters = next_piece(&row);
    const char *name = compose(next_piece(&row), NULL);
    asks_always = has_letter(letters, AUDIT_ASKS_ALWAYS);
    asks_early = has_letter(letters, AUDIT_ASKS_EARLY);
    has_own_glibc = has_letter(letters, AUDIT_OWN_GLIBC);
    if (*name)
        system_call(SYS_prctl, PR_SET_NAME, (uintptr_t)name, 0);
    const char *digits = compose(next_piece(&row), NULL);
    visit_libc = (libc_visitor *)read_number(&digits);
    services_prepare(launcher, next_piece(&row));
}

/* Takes berth's entries off the end of the environment. A process without them has only inherited
 * LD_AUDIT. */
static __attribute__((constructor)) void take_entries(int argc, char **argv, char **environment) {
    size_t count = 0;
    while (environment[count])
        count++;
    char **end = environment + (count < AUDIT_ENTRIES ? 0 : count - AUDIT_ENTRIES);
    is_wanted = count >= AUDIT_ENTRIES && AFTER(end[2], AUDIT_OPTIONS) &&
                AFTER(end[3], AUDIT_LAUNCHER) && AFTER(end[4], AUDIT_LIBRARIES) &&
                AFTER(end[5], AUDIT_FOLDERS);
    if (!is_wanted && argc)
        restart_if_inherited(argv, environment);
    if (!is_wanted)
        return;
    first_environment = environment;
    launcher = AFTER(end[3], AUDIT_LAUNCHER);
    libraries = AFTER(end[4], AUDIT_LIBRARIES);
    folders = AFTER(end[5], AUDIT_FOLDERS);
    take_options(AFTER(end[2], AUDIT_OPTIONS));
    /* Some runtimes find the auxiliary vector by walking past the environment's end. So the gap
     * after the new end is filled with AT_IGNORE entries, which lead on to the real vector. */
    for (size_t i = 0; i <= AUDIT_ENTRIES; i++)
        end[i] = i % 2 ? (char *)AT_IGNORE : NULL;
}

/* If this gives 0, ld.so unloads the module without a message. */
EXPORTED unsigned la_version(unsigned version) {
    if (!is_wanted)
        return 0;
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

enum file_kind {
    ABSENT,
    LIBRARY, /* for this processor */
    OTHER_ELF,
    OTHER
};

static enum file_kind kind_of(const char *path) {
    static Elf64_Ehdr header;
    long file = system_call(SYS_openat, (uintptr_t)AT_FDCWD, (uintptr_t)path,
                            O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return ABSENT;
    long size = system_call(SYS_read, (uintptr_t)file, (uintptr_t)&header, sizeof header);
    system_call(SYS_close, (uintptr_t)file, 0, 0);
    if (size != sizeof header || !AFTER((const char *)header.e_ident, ELFMAG))
        return size > 0 ? OTHER : ABSENT;
    return header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == MACHINE_ELF_CODE
               ? LIBRARY
               : OTHER_ELF;
}

static bool is_glibcs(const char *name) {
    static const char names[][24] = {GLIBC_LIBRARY_NAMES};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (is_same(name, names[i]))
            return true;
    return false;
}

static const char *find_planned(const char *name) {
    for (const char *row = libraries; *row;) {
        struct piece known = next_piece(&row);
        struct piece path = next_piece(&row);
        const char *rest = after(name, known.bytes, known.length);
        if (rest && !*rest)
            return compose(path, NULL);
    }
    return NULL;
}

static const char *find_in_folders(const char *name) {
    for (const char *row = folders; *row;) {
        const char *path = compose(next_piece(&row), (const char *[]){"/", name, NULL});
        if (kind_of(path) == LIBRARY)
            return path;
    }
    return NULL;
}

static bool has_library_suffix(const char *name) {
    for (; *name; name++) {
        const char *rest = AFTER(name, ".so");
        if (rest && (!*rest || *rest == '.'))
            return true;
    }
    return false;
}

/* Finds a library that berth has not resolved beforehand. Asking the launcher costs a process, and
 * the built-in loaders add something only for a name without ".so" or a file that is not ELF, such
 * as source text. Other names are looked for in the search path here. */
static const char *find_later(const char *name) {
    bool is_path = has_letter(whole(name), "/");
    bool is_usual = is_path ? kind_of(name) != OTHER : has_library_suffix(name);
    if (*launcher && (has_started || asks_early) && (asks_always || !is_usual) && !is_glibcs(name))
        return ask_launcher(launcher, name, first_environment);
    const char *path = is_path ? NULL : find_in_folders(name);
    return path ? path : name;
}

/* LA_SER_ORIG marks the first call for a name. The others are for the paths that ld.so tries. */
EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    if (flag != LA_SER_ORIG)
        return (char *)name;
    const char *path = find_planned(name);
    if (path)
        return (char *)path;
    return (char *)(!has_own_glibc && is_glibcs(name) ? name : find_later(name));
}

EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
    (void)cookie;
    if (visit_libc && is_libc(map))
        visit_libc(map->l_addr);
    if (space == LM_ID_BASE)
        services_note(map, has_started);
    return 0;
}

static void close_descriptors(void) {
    for (const char *row = libraries; *row;) {
        next_piece(&row);
        const char *number = AFTER(compose(next_piece(&row), NULL), AUDIT_DESCRIPTOR);
        if (number)
            system_call(SYS_close, read_number(&number), 0, 0);
    }
}

/* LA_ACT_CONSISTENT says that ld.so has mapped a set of libraries, so those that came as bytes need
 * their descriptors no more. */
EXPORTED void la_activity(uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    if (flag != LA_ACT_CONSISTENT)
        return;
    if (!has_started)
        close_descriptors();
    has_started = true;
    close_answer();
}
