#include "audit_rows.h"

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "context/context.h"
#include "context/runtime.h"
#include "program.h"
#include "resolve/folders.h"
#include "resolve/installed.h"
#include "run/audit/audit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPARE_TLS "glibc.rtld.optional_static_tls="

enum {
    GLIBCS_SPARE_TLS = 512,
    /* A descendant's libraries are not known. More would keep the smallest stacks from starting. */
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
    if (*path && !strchr(*path, ':'))
        return BERTH_OK;
    free(*path);
    *path = NULL;
    return fail(BERTH_SYSTEM, "cannot pass search paths to a process: lib/berth/" AUDIT_MODULE
                              " is missing from this installation, or its path has a ':'");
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

/* A process knows its file only by the real path. */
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
    char *module = NULL;
    char tunable[64];
    if (!program->context->runtime->config.inherit || !program->options.launcher ||
        (program->options.flags & BERTH_RUN_INHERITED))
        return BERTH_OK;
    berth_status status = audit_module_find(&module);
    snprintf(tunable, sizeof tunable, SPARE_TLS "%llu",
             (unsigned long long)spare_static_tls() + INHERITED_SPARE_TLS);
    if (!status &&
        !((is_in_ld_audit(module) ||
           (add_to_variable("LD_AUDIT", module) && add_to_variable("GLIBC_TUNABLES", tunable))) &&
          set_variable(INHERITED_LAUNCHER, row_of_launcher("", program->options.launcher)) &&
          set_variable(INHERITED_FOLDERS, row_of_real_folders(program->context))))
        status = fail_memory();
    free(module);
    return status;
}
