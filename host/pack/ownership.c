/* Judges a file by its path, its mode and its change time. The lists below describe the usual
 * layout of a system. The prefixes, the inputs and the user's folders are found before the run. */
#include "ownership.h"

#include "app_folder.h"
#include "mirror.h"
#include "places.h"
#include "report.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* These lists have blanks between their patterns. The first two count below /, /usr and /usr/local.
 */
static const char shared_folders[] =
    "bin sbin lib lib32 lib64 libexec share etc include src games opt snap nix nix/store gnu "
    "gnu/store lib/*-linux-* lib/*-linux-*/glibc-hwcaps lib/*-linux-*/glibc-hwcaps/* "
    "etc/alternatives etc/default";
static const char collections[] =
    "lib/jvm lib/locale lib/python3 lib/python3/dist-packages share/applications share/dict "
    "share/doc share/fonts share/fonts/* share/icons share/java share/locale share/locale/* "
    "share/locale/*/* share/man share/man/* share/misc share/themes";
static const char parts_of_prefix[] = "bin sbin lib lib64 libexec share etc conf include ssl";
static const char identity_files[] =
    "passwd* group* shadow* gshadow* subuid* subgid* netgroup hosts* host.conf hostname hostid "
    "mailname networks resolv.conf nsswitch.conf gai.conf machine-id machine-info localtime "
    "timezone fstab mtab os-release *-release *_version ld.so.* ssh ssh/*";

static struct strings prefixes;
static struct strings inputs;
static struct strings users_folders; /* the current one, and the home */
static struct timespec run_start;

static bool matches_any(const char *patterns, const char *path) {
    bool matches = false;
    for (const char *at = patterns; path && *at && !matches; at += strspn(at, " ")) {
        char *pattern = must(strndup(at, strcspn(at, " ")));
        matches = fnmatch(pattern, path, FNM_PATHNAME) == 0;
        at += strlen(pattern);
        free(pattern);
    }
    return matches;
}

static bool matches_in_system(const char *patterns, const char *path) {
    return matches_any(patterns, path_below(path, "/")) ||
           matches_any(patterns, path_below(path, "/usr")) ||
           matches_any(patterns, path_below(path, "/usr/local"));
}

bool is_collection(const char *path) {
    return matches_in_system(collections, path);
}

static bool is_one_of(const char *path, const struct strings *paths) {
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(path, paths->items[i]) == 0)
            return true;
    return false;
}

static bool is_for_programs(const char *folder) {
    return !strcmp(basename(folder), "bin") || !strcmp(basename(folder), "sbin");
}

static bool is_prefix_or_its_bin(const char *path) {
    char *above = folder_of_path(path);
    bool is = is_one_of(path, &prefixes) || (is_for_programs(path) && is_one_of(above, &prefixes));
    free(above);
    return is;
}

static bool is_systems_shared(const char *path) {
    return !path[1] || !strcmp(path, "/usr") || !strcmp(path, "/usr/local") ||
           matches_in_system(shared_folders, path) || is_collection(path);
}

bool is_shared_folder(const char *path) {
    return is_systems_shared(path) || is_prefix_or_its_bin(path);
}

static void add_prefix_of(struct pack *pack, const char *program) {
    char *folder = folder_of_path(program);
    char *prefix = folder_of_path(folder);
    char *home = getenv("HOME") ? realpath(getenv("HOME"), NULL) : NULL;
    if (is_for_programs(folder) && !is_shared_folder(prefix) &&
        !(home && path_below(home, prefix))) {
        mirror_add(pack, prefix);
        strings_add(&prefixes, strdup(prefix));
    }
    free(home);
    free(prefix);
    free(folder);
}

static void add_prefixes_of(struct pack *pack, const char *program) {
    char *paths[] = {in_real_folder(program), realpath(program, NULL)};
    for (size_t i = 0; i < COUNT(paths); free(paths[i++]))
        if (paths[i])
            add_prefix_of(pack, paths[i]);
}

static void add_if_real(struct strings *paths, const char *path) {
    char *real = path ? realpath(path, NULL) : NULL;
    if (real && !is_systems_shared(real))
        strings_add(paths, real);
    else
        free(real);
}

void note_prefixes_and_inputs(struct pack *pack, const struct starts *starts) {
    mirror_enable(pack);
    for (const struct start *each = starts->items; each < starts->items + starts->count; each++) {
        if (each->path)
            add_prefixes_of(pack, each->path);
        if (each->script)
            add_prefixes_of(pack, each->script);
    }
    for (char **word = pack->app->rest; *word; word++) {
        add_if_real(&inputs, *word);
        add_if_real(&inputs, strchr(*word, '=') ? strchr(*word, '=') + 1 : NULL);
    }
    add_if_real(&users_folders, ".");
    add_if_real(&users_folders, getenv("HOME"));
}

/* File times come from a clock that moves in ticks. This waits for the next tick, so that a file
 * written just before the run is older than `run_start`. */
void ownership_begin_run(void) {
    struct timespec before;
    clock_gettime(CLOCK_REALTIME, &before);
    do {
        usleep(1000);
        clock_gettime(CLOCK_REALTIME_COARSE, &run_start);
    } while (run_start.tv_sec == before.tv_sec ? run_start.tv_nsec <= before.tv_nsec
                                               : run_start.tv_sec == before.tv_sec - 1);
}

static bool is_written_by_run(const struct stat *status) {
    return !S_ISDIR(status->st_mode) && (status->st_ctim.tv_sec == run_start.tv_sec
                                             ? status->st_ctim.tv_nsec >= run_start.tv_nsec
                                             : status->st_ctim.tv_sec > run_start.tv_sec);
}

/* The longest of the folders that has the path; or NULL. */
static const char *folder_with(const struct strings *folders, const char *path) {
    const char *found = NULL;
    for (size_t i = 0; i < folders->count; i++)
        if (path_below(path, folders->items[i]) && (!found || path_below(folders->items[i], found)))
            found = folders->items[i];
    return found;
}

/* The path up to the first name that follows the folder. */
static char *first_below(const char *path, const char *folder) {
    const char *rest = path_below(path, folder);
    return must(strndup(path, (size_t)(rest - path) + strcspn(rest, "/")));
}

/* Whether a path in a prefix belongs to the installed program. Not all do: a prefix may be a
 * project's folder too, and ~/.local keeps the user's data in its share. */
static bool is_part_of_prefix(const char *path, const char *prefix) {
    struct stat status;
    char *part = first_below(path, prefix);
    bool is = matches_any(parts_of_prefix, basename(part));
    if (strcmp(basename(prefix), ".local") == 0)
        is = matches_any("bin lib", basename(part));
    else if (!is && !is_one_of(prefix, &users_folders))
        is = is_system_path(prefix) || (stat(part, &status) == 0 && S_ISREG(status.st_mode));
    free(part);
    return is;
}

static bool is_users(const char *path) {
    const char *prefix = folder_with(&prefixes, path);
    const char *users = folder_with(&users_folders, path);
    if (prefix && !(users && path_below(users, prefix) && strcmp(users, prefix) != 0))
        return !is_part_of_prefix(path, prefix);
    return users || !is_system_path(path);
}

/* Whether the run's arguments name the path or a folder above it. An argument such as "." may hold
 * the program's own prefix, which does not become an input by that. */
static bool is_input(const char *path) {
    const char *input = folder_with(&inputs, path);
    const char *prefix = folder_with(&prefixes, path);
    return input && !(prefix && path_below(prefix, input));
}

/* Whether others cannot read the path. The search upwards stops at a prefix. A closed folder from
 * there on hides the program too, and privacy.c judges that for the whole pack. */
static bool is_private(const char *path) {
    struct stat status;
    if (!path[1] || is_one_of(path, &prefixes) || lstat(path, &status) != 0)
        return false;
    mode_t needed = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    char *above = folder_of_path(path);
    bool is = (status.st_mode & needed) != needed || is_private(above);
    free(above);
    return is;
}

const char *reason_to_leave(const char *path) {
    struct stat status = {0};
    lstat(path, &status);
    if (matches_any(identity_files, path_below(path, "/etc")) ||
        !strcmp(path, "/usr/lib/os-release"))
        return "part of this machine's identity";
    if (is_input(path))
        return "named in the run's arguments";
    if (is_users(path))
        return "no installed program's";
    if (is_written_by_run(&status))
        return "written by the run";
    if (is_private(path))
        return "private";
    if (S_ISREG(status.st_mode) && (status.st_mode & (S_ISUID | S_ISGID)))
        return "privileged";
    return NULL;
}

char *path_to_report(const char *path) {
    const char *users = folder_with(&users_folders, path);
    if (is_input(path))
        return must(strdup(folder_with(&inputs, path)));
    if (users && !folder_with(&prefixes, path))
        return first_below(path, users);
    return must(strdup(path));
}

char *data_folder_of(const char *path) {
    const char *prefix = folder_with(&prefixes, path);
    char *folder = first_below(path, prefix ? prefix : "/");
    while (strcmp(folder, path) != 0 && is_shared_folder(folder)) {
        char *below = first_below(path, folder);
        free(folder);
        folder = below;
    }
    return folder;
}

static void visit_matches(struct pack *pack, char *pattern, folder_visitor *visit) {
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *real = realpath(found.gl_pathv[i], NULL);
        if (real && !is_shared_folder(real))
            visit(pack, real);
        free(real);
    }
    globfree(&found);
    free(pattern);
}

/* It skips a prefix that is the current folder or the home, since that is more likely a project. */
void visit_settings_of_prefixes(struct pack *pack, folder_visitor *visit) {
    for (size_t i = 0; i < prefixes.count; i++)
        if (!is_one_of(prefixes.items[i], &users_folders))
            visit_matches(pack, pattern_in(prefixes.items[i], "{conf,libexec}/"), visit);
}

void visit_namesakes(struct pack *pack, const char *name, folder_visitor *visit) {
    char *pattern =
        must_format("{share,lib,libexec,lib/*-linux-*}/%s{,[0-9]*,-[0-9]*,-base,-core}/", name);
    visit_matches(pack, pattern_in(pack->root, pattern), visit);
    free(pattern);
}
