/* Builds the environment that tells the audit module where a packed executable's libraries are, as
 * berth does when it starts a process. bootstrap/run/audit/audit.h describes the variables. */
#include "levels.h"
#include "run/audit/audit.h"
#include "stub.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define SPARE_TLS "glibc.rtld.optional_static_tls="

enum {
    GLIBCS_SPARE_TLS = 512
};

/* One string of a row, written LENGTH:BYTES. */
static char *piece(const char *text) {
    return JOIN(digits_of(strlen(text), 10, 1), ":", text);
}

/* A user who has told glibc to do without some of the processor's features gets the baseline. */
static bool has_masked_features(const struct stub *stub) {
    const char *at = variable(stub, "GLIBC_TUNABLES");
    while (at && *at && !after(at, "glibc.cpu.hwcaps="))
        at++;
    return at && *at;
}

static const char *best_build(const struct stub *stub, const char *baseline) {
    struct stat status;
    const char *builds = JOIN(folder_of(baseline), "glibc-hwcaps/");
    if (fstatat(AT_FDCWD, builds, &status, 0) != 0 || has_masked_features(stub))
        return baseline;
    const char *level = NULL;
    for (unsigned rank = 0; (level = hwcaps_level(rank)); rank++) {
        const char *path = JOIN(builds, level, "/", last_name(baseline));
        if (fstatat(AT_FDCWD, path, &status, 0) == 0)
            return path;
    }
    return baseline;
}

static const char *path_in_word(const struct stub *stub, const char *word, bool has_builds) {
    const char *path = path_of_place(stub, word + 1);
    return has_builds && *word == TAG_LIBRARY_PLACE ? best_build(stub, path) : path;
}

/* A row of the note's words that have either tag. Each place becomes its path. */
static char *row_of(const struct stub *stub, const char *prefix, enum tag text, enum tag place) {
    size_t count = 0;
    for (const char *word = NULL; (word = note_next(&stub->note, word));)
        count += *word == (char)text || *word == (char)place;
    const char **pieces = allocate((count + 2) * sizeof *pieces);
    bool has_builds = note_find(&stub->note, TAG_HAS_BUILDS);
    pieces[count = 0] = prefix;
    for (const char *word = NULL; (word = note_next(&stub->note, word));)
        if (*word == (char)text || *word == (char)place)
            pieces[++count] =
                piece(*word == (char)place ? path_in_word(stub, word, has_builds) : word + 1);
    return join(pieces);
}

static uint64_t number_at(const char *text) {
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number;
}

/* With an audit module, ld.so sizes static TLS before it has seen the libraries. So their TLS is
 * added to its spare room. */
static char *tls_tunable(const struct stub *stub) {
    uint64_t needed = number_at(note_find(&stub->note, TAG_THREAD_LOCAL_SIZE));
    uint64_t spare = GLIBCS_SPARE_TLS;
    for (const char *at = variable(stub, "GLIBC_TUNABLES"); at && *at; at++)
        spare = after(at, SPARE_TLS) ? number_at(after(at, SPARE_TLS)) : spare;
    return needed ? JOIN("GLIBC_TUNABLES=" SPARE_TLS, digits_of(needed + spare, 10, 1))
                  : JOIN(AUDIT_NOTHING);
}

static char *option_row(const struct stub *stub) {
    const char *services = note_find(&stub->note, TAG_SERVICES_PLACE);
    uintptr_t visitor = note_find(&stub->note, TAG_REDIRECTS) ? (uintptr_t)divert_libc : 0;
    const char *letters =
        JOIN(note_find(&stub->note, TAG_LINKER) ? AUDIT_OWN_GLIBC : "",
             note_find(&stub->note, TAG_CHOOSES_NEWEST) ? AUDIT_ASKS_ALWAYS AUDIT_ASKS_EARLY : "");
    return JOIN(AUDIT_OPTIONS, piece(letters), piece(""), piece(digits_of(visitor, 10, 0)),
                piece(services ? path_of_place(stub, services) : ""));
}

static void add_folder(const struct stub *stub, struct words *environment, const char *own,
                       const char *usual, const char *place) {
    const char *users = variable(stub, usual);
    environment_set(environment, JOIN(own, "=", users ? users : "", users ? ":" : "",
                                      path_of_place(stub, place)));
}

/* Tells the packed glibc where its character sets and locales are. A path for locales makes glibc
 * pass over the system's archive of them. So that path is set only if there is no archive, or if
 * the user has set LOCPATH anyway. */
static void add_glibcs_folders(const struct stub *stub, struct words *environment) {
    struct stat status;
    add_folder(stub, environment, CHARACTER_SETS_VARIABLE, "GCONV_PATH", CHARACTER_SETS_PLACE);
    if (variable(stub, "LOCPATH") ||
        fstatat(AT_FDCWD, "/usr/lib/locale/locale-archive", &status, 0) != 0)
        add_folder(stub, environment, LOCALES_VARIABLE, "LOCPATH", LOCALES_PLACE);
}

/* Opens the audit module and names it by its descriptor, for a path that LD_AUDIT cannot hold. */
static const char *short_name_of(const char *module) {
    int file = openat(AT_FDCWD, module, O_RDONLY);
    if (file < 0)
        give_up(JOIN("cannot open ", module, ": ", strerror(errno)));
    if (!path_of_open(file))
        give_up(JOIN("without /proc, ld.so cannot use ", module,
                     "; move the pack, or its cache, to a path under 200 bytes with no : or $"));
    return JOIN(AUDIT_DESCRIPTOR, digits_of((uint64_t)file, 10, 1));
}

struct words environment_for_program(const struct stub *stub) {
    struct words environment = environment_with_room(stub, 2 + AUDIT_ENTRIES);
    const char *module = path_of_place(stub, "lib/berth/" AUDIT_MODULE);
    const char *libraries = AUDIT_LIBRARIES;
    /* The audit module closes each descriptor in the list of libraries, so its own goes there
     * too. */
    if (!fits_ld_audit(module)) {
        module = short_name_of(module);
        libraries = JOIN(libraries, piece(AUDIT_MODULE), piece(module));
    }
    if (note_find(&stub->note, TAG_LINKER))
        add_glibcs_folders(stub, &environment);
    char *entries[AUDIT_ENTRIES] = {
        JOIN("LD_AUDIT=", module),
        tls_tunable(stub),
        option_row(stub),
        row_of(stub, AUDIT_LAUNCHER, TAG_WORD, TAG_PLACE),
        row_of(stub, libraries, TAG_LIBRARY, TAG_LIBRARY_PLACE),
        row_of(stub, AUDIT_FOLDERS, TAG_SEARCH_PLACE, TAG_SEARCH_PLACE)};
    memcpy(environment.items + environment.count, entries, sizeof entries);
    environment.count += AUDIT_ENTRIES;
    return environment;
}
