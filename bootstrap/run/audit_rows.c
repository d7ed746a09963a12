/* The helpers with which process.c builds a process's environment. [search] inherit uses them too,
 * but sets its variables in berth's own environment, so that every descendant gets them. */
#include "audit_rows.h"

#include "base/error.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/text.h"
#include "context/context.h"
#include "context/runtime.h"
#include "object/disk_cache.h"
#include "object/starts.h"
#include "program.h"
#include "resolve/folders.h"
#include "resolve/installed.h"
#include "run/audit/audit.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPARE_TLS "glibc.rtld.optional_static_tls="

enum {
    GLIBCS_SPARE_TLS = 512,
    /* For a descendant's libraries, which are not known. Static TLS comes out of each thread's
     * stack, so more would keep threads with the smallest stacks from starting. */
    INHERITED_SPARE_TLS = 4096
};

void row_add(struct text *row, const char *piece) {
    row->failed |= !piece;
    if (piece)
        text_add(row, "%zu:%s", strlen(piece), piece);
}

char *row_of_launcher(const char *prefix, const char *const *arguments) {
    struct text row = {0};
    text_add(&row, "%s", prefix);
    if (arguments)
        row_add(&row, installed_file());
    for (; arguments && *arguments; arguments++)
        row_add(&row, *arguments);
    return text_finish(&row);
}

berth_status audit_module_find(char **path) {
    /* The child would be set-uid too, so ld.so would ignore the module and find other libraries. */
    if (getuid() != geteuid() || getgid() != getegid())
        return fail(BERTH_SYSTEM, "cannot pass search paths to a process from a set-uid host");
    if (!(*path = installed_module(AUDIT_MODULE)) && is_failure_to_look(errno))
        return fail_system("cannot look for lib/berth/" AUDIT_MODULE);
    if (*path)
        return BERTH_OK;
    return fail(BERTH_SYSTEM, "cannot pass search paths to a process: lib/berth/" AUDIT_MODULE
                              " is missing from this installation");
}

/* Makes or finds a folder that no other user can have put anything into. */
static bool make_private_folder(const char *folder) {
    struct stat status;
    return (mkdir(folder, S_IRWXU) == 0 || errno == EEXIST) && lstat(folder, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

static char *link_below(const char *base, const char *module) {
    char *folder =
        base && base[0] == '/' ? text_format("%s/berth-links-%u", base, geteuid()) : NULL;
    char *link =
        folder ? text_format("%s/%016" PRIx64, folder, hash_add(0, module, strlen(module))) : NULL;
    bool is_made = link && fits_ld_audit(link) && make_private_folder(folder) &&
                   (symlink(module, link) == 0 || errno == EEXIST) && is_same_file(link, module);
    free(folder);
    if (is_made)
        return link;
    free(link);
    return NULL;
}

/* A path in /proc/self/fd would do for one process. Under [search] inherit its descendants need the
 * name too, hence the link. */
berth_status audit_module_name(const char *module, char **name) {
    const char *bases[] = {secure_getenv("XDG_RUNTIME_DIR"), secure_getenv("TMPDIR"), "/tmp",
                           "/dev/shm"};
    if (fits_ld_audit(module))
        return (*name = strdup(module)) ? BERTH_OK : fail_memory();
    start_forget();
    for (size_t i = 0; i < COUNT(bases); i++)
        if ((*name = link_below(bases[i], module)))
            return BERTH_OK;
    return fail(
        BERTH_SYSTEM,
        "cannot pass search paths to a process: ld.so would not take the path %s, and no link to "
        "it can be made in XDG_RUNTIME_DIR, TMPDIR, /tmp or /dev/shm",
        module);
}

bool is_in_ld_audit(const char *module) {
    const char *list = getenv("LD_AUDIT");
    return list && strstr(list, module);
}

uint64_t spare_static_tls(void) {
    const char *last = NULL;
    for (const char *at = getenv("GLIBC_TUNABLES"); at && (at = strstr(at, SPARE_TLS));)
        last = at += strlen(SPARE_TLS);
    return last ? strtoull(last, NULL, 0) : GLIBCS_SPARE_TLS;
}

/* Takes the value over. */
static bool set_variable(const char *name, char *value) {
    bool is_set = value && setenv(name, value, 1) == 0;
    free(value);
    return is_set;
}

static bool add_to_variable(const char *name, const char *entry) {
    const char *list = getenv(name);
    return set_variable(name,
                        text_format("%s%s%s", list ? list : "", list && *list ? ":" : "", entry));
}

/* The audit module compares these folders with /proc/self/exe, so they must be real paths too. */
static char *row_of_real_folders(const struct context *context) {
    struct text row = {0};
    const char *folder = NULL;
    text_add(&row, "%s", "");
    for (size_t i = 0; (folder = search_folder(context, i)); i++) {
        char *real = realpath(folder, NULL);
        if (real)
            row_add(&row, real);
        free(real);
    }
    return text_finish(&row);
}

berth_status inheritance_begin(const struct program *program) {
    char *path = NULL;
    char *module = NULL;
    char tunable[64];
    if (!program->context->runtime->config.inherit || !program->options.launcher ||
        (program->options.flags & BERTH_RUN_INHERITED))
        return BERTH_OK;
    berth_status status = audit_module_find(&path);
    status = status ? status : audit_module_name(path, &module);
    snprintf(tunable, sizeof tunable, SPARE_TLS "%llu",
             (unsigned long long)spare_static_tls() + INHERITED_SPARE_TLS);
    if (!status &&
        !((is_in_ld_audit(module) ||
           (add_to_variable("LD_AUDIT", module) && add_to_variable("GLIBC_TUNABLES", tunable))) &&
          set_variable(INHERITED_LAUNCHER, row_of_launcher("", program->options.launcher)) &&
          set_variable(INHERITED_FOLDERS, row_of_real_folders(program->context))))
        status = fail_memory();
    free(module);
    free(path);
    return status;
}
