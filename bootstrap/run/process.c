/* Starts the program by execve for a final run, and otherwise by posix_spawn. If ld.so needs help
 * to find the libraries, entries for the audit module are added to the environment (audit/audit.h).
 * A final start is remembered if it can be repeated (object/starts.h). */
#include "process.h"

#include "audit_rows.h"
#include "base/error.h"
#include "base/list.h"
#include "base/process.h"
#include "base/text.h"
#include "builtin.h"
#include "config.h"
#include "context/context.h"
#include "context/runtime.h"
#include "elf/file.h"
#include "glibc/streams.h"
#include "hwcaps.h"
#include "image/module.h"
#include "object/checked_files.h"
#include "object/object.h"
#include "object/privileges.h"
#include "object/starts.h"
#include "program.h"
#include "resolve/folders.h"
#include "resolve/installed.h"
#include "resolve/plan.h"
#include "run/audit/audit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct process {
    const struct plan *plan;
    const char *const *launcher;
    char *path;
    struct list modules;     /* the program and all that it needs */
    struct list environment; /* ends with NULL */
    struct list added;       /* the entries that berth has made */
    struct list descriptors; /* of modules that came as bytes, for the process to inherit */
};

static char *path_for(struct process *process, const struct object *object) {
    if (!object->from_bytes)
        return strdup(object->path);
    int file = object_as_file(object);
    if (file >= 0 && list_push(&process->descriptors, (void *)(intptr_t)file))
        return text_format(AUDIT_DESCRIPTOR "%d", file);
    if (file >= 0)
        close(file);
    return NULL;
}

static void add_library(struct process *process, struct text *row, const char *name,
                        const struct module *library) {
    char *path =
        library->object ? path_for(process, library->object) : strdup(library->shared->path);
    row_add(row, name);
    row_add(row, path);
    free(path);
}

static bool is_left_to_glibc(const struct module *module) {
    return !module->object && (!module->shared || module->shared->global);
}

/* Lists each module by every name under which it is needed. Those that are left to glibc are not
 * listed, and ld.so finds them itself. */
static char *library_row(struct process *process) {
    struct text row = {0};
    struct list named = {0};
    text_add(&row, AUDIT_LIBRARIES);
    for (size_t i = 0; i < process->modules.count; i++) {
        const struct module *module = process->modules.items[i];
        for (size_t n = 0; n < module->needed_count; n++) {
            const struct module *needed = module->needed[n];
            const char *name = elf_needed(module_elf(module), n);
            if (is_left_to_glibc(needed) ||
                (list_has(&named, needed) && strcmp(name, needed->name) == 0))
                continue;
            row.failed |= !list_push(&named, (void *)needed);
            add_library(process, &row, name, needed);
        }
    }
    list_free(&named);
    return text_finish(&row);
}

/* The folder's glibc-hwcaps builds for this processor come first, as they do in LD_LIBRARY_PATH. */
static void add_folder(struct text *row, const char *folder) {
    char *builds = text_format("%s/glibc-hwcaps", folder);
    row->failed |= !builds;
    if (builds)
        start_depends_on(builds);
    int error = errno; /* of an earlier failure, which is reported later */
    bool has_builds = builds && access(builds, F_OK) == 0;
    errno = error;
    if (has_builds) {
        start_forget(); /* the cache may be shared with a machine that has another processor */
        for (const char *const *level = hwcaps_supported(); *level; level++) {
            char *path = text_format("%s/%s", builds, *level);
            row_add(row, path);
            free(path);
        }
    }
    free(builds);
    row_add(row, folder);
}

static char *folder_row(const struct process *process) {
    struct text row = {0};
    const char *folder = NULL;
    text_add(&row, AUDIT_FOLDERS);
    for (size_t i = 0; (folder = search_folder(process->plan->context, i)); i++)
        add_folder(&row, folder);
    return text_finish(&row);
}

static bool has_own_loaders(const struct config *config) {
    for (size_t i = 0; i < config->count; i++)
        if (starts_with(config->settings[i]->section, CONFIG_LOADER_PREFIX) &&
            strcmp(config->settings[i]->section, CONFIG_LOADER_PREFIX "source") != 0)
            return true;
    return config_find(config, "search", "order", 0) || config_find(config, "search", "newest", 0);
}

/* The name to give the process, or "" to keep the kernel's. berth starts a script's interpreter
 * itself, so the kernel would take that name, or for a program that came as bytes a
 * descriptor's. */
static const char *name_to_set(const struct plan *plan) {
    if (plan->prefix.count)
        return basename(plan->prefix.items[plan->prefix.count - 1]);
    return plan->root->object->from_bytes ? basename(plan->options->name) : "";
}

static char *option_row(const struct process *process, const char *audit_module) {
    const struct plan *plan = process->plan;
    struct text row = {0};
    bool asks = process->launcher && has_own_loaders(&plan->context->runtime->config);
    const char *letters = asks ? AUDIT_ASKS_ALWAYS AUDIT_OWN_GLIBC : AUDIT_OWN_GLIBC;
    /* AUDIT_OWN_GLIBC comes last, so the count cuts it off where it does not apply. */
    int letter_count = asks + (object_why_no_paths(plan->root->object) != NULL);
    char *services = text_format("%.*s" SERVICES_MODULE,
                                 (int)(basename(audit_module) - audit_module), audit_module);
    text_add(&row, AUDIT_OPTIONS "%d:%.*s", letter_count, letter_count, letters);
    row_add(&row, name_to_set(plan));
    row_add(&row, "");
    row_add(&row, process->launcher ? services : "");
    free(services);
    return text_finish(&row);
}

/* With an audit module, ld.so sizes static TLS before it has seen the libraries. So this tunable
 * tells it what it would have found, and no more, since every thread's stack pays for it. */
static char *tls_tunable(const struct process *process) {
    enum {
        FOR_UNKNOWN_LIBRARIES = 4096
    };
    bool has_unknown = getenv("LD_PRELOAD") || object_why_no_paths(process->plan->root->object);
    uint64_t bytes = has_unknown ? FOR_UNKNOWN_LIBRARIES : 0;
    for (size_t i = 1; i < process->modules.count; i++) {
        const struct module *module = process->modules.items[i];
        const Elf64_Phdr *tls = module->object ? elf_segment(module_elf(module), PT_TLS) : NULL;
        bytes += tls ? tls->p_memsz + tls->p_align : 0;
    }
    return bytes ? text_format("GLIBC_TUNABLES=glibc.rtld.optional_static_tls=%llu",
                               (unsigned long long)bytes + spare_static_tls())
                 : strdup(AUDIT_NOTHING);
}

/* Whether the program will load the audit module. Only glibc's ld.so does, wherever it lies, and
 * not for a privileged program. Without the module, berth's entries would stay in the
 * environment. */
static bool takes_paths(const struct object *object) {
    const char *interpreter = object->elf.interpreter;
    return !object_why_privileged(object) && interpreter &&
           (starts_with(basename(interpreter), "ld-linux") ||
            starts_with(basename(interpreter), "ld-2."));
}

/* Whether ld.so would find other libraries than berth has. */
static bool differs_from_system(const struct plan *plan) {
    bool differs = context_has_own_folders(plan->context) || plan->context->modules.first ||
                   plan->context->runtime->config.inherit ||
                   config_find(&plan->context->runtime->config, "search", "path", 0);
    for (size_t i = 1; i < plan->steps.count; i++) {
        const struct step *step = plan->steps.items[i];
        differs |= step->module->object && !step->resolution.by_system;
    }
    return differs;
}

static bool may_open_libraries(const struct process *process) {
    bool may = !process->plan->for_process || object_why_no_paths(process->plan->root->object);
    for (size_t i = 0; i < process->modules.count; i++) {
        const struct object *object = ((struct module *)process->modules.items[i])->object;
        may |= object && (object->traits & FILE_OPENS_LIBRARIES);
    }
    return may && (process->launcher || search_folder(process->plan->context, 0));
}

/* If there is nothing to tell ld.so, no entries are added, and the program starts exactly as it
 * always does. A missing audit module is an error only if ld.so would find other libraries without
 * it, and not if it was wanted only for a later dlopen or for the name. */
static berth_status add_audit_entries(struct process *process) {
    char *module = NULL;
    char *name = NULL;
    bool is_needed = differs_from_system(process->plan);
    if (!takes_paths(process->plan->root->object) ||
        !(is_needed || may_open_libraries(process) || *name_to_set(process->plan)))
        return BERTH_OK;
    berth_status status = audit_module_find(&module);
    if (status || (status = audit_module_name(module, &name))) {
        free(module);
        start_forget();
        return is_needed || status == BERTH_LIMIT ? status : BERTH_OK;
    }
    start_depends_on(module);
    struct list *added = &process->added;
    bool whole = list_push_owned(added, is_in_ld_audit(name) ? strdup(AUDIT_NOTHING)
                                                             : text_format("LD_AUDIT=%s", name)) &&
                 list_push_owned(added, tls_tunable(process)) &&
                 list_push_owned(added, option_row(process, module)) &&
                 list_push_owned(added, row_of_launcher(AUDIT_LAUNCHER, process->launcher)) &&
                 list_push_owned(added, library_row(process)) &&
                 list_push_owned(added, folder_row(process));
    free(module);
    free(name);
    return whole ? BERTH_OK : fail_system("cannot prepare the process");
}

/* Whether the user has named this very file by a path. exec then gets that path as it was given,
 * since the program can see by which path it was started. */
static bool is_named_by_path(const struct plan *plan) {
    struct stat status;
    const struct stat *own = &plan->root->object->status;
    return strchr(plan->options->name, '/') && stat(plan->options->name, &status) == 0 &&
           status.st_dev == own->st_dev && status.st_ino == own->st_ino;
}

static berth_status prepare(struct process *process) {
    const struct plan *plan = process->plan;
    process->path = is_named_by_path(plan) ? strdup(plan->options->name)
                                           : path_for(process, plan->root->object);
    if (!process->path || !module_add_closure(&process->modules, plan->root))
        return fail_system("cannot prepare the process");
    size_t own_descriptors = process->descriptors.count;
    berth_status status = add_audit_entries(process);
    bool whole = true;
    for (size_t i = own_descriptors; i < process->descriptors.count; i++)
        fcntl((int)(intptr_t)process->descriptors.items[i], F_SETFD, 0);
    for (char **entry = environ; entry && *entry; entry++)
        whole &= list_push(&process->environment, *entry);
    for (size_t i = 0; i < process->added.count; i++)
        whole &= list_push(&process->environment, process->added.items[i]);
    return status || (whole && list_push(&process->environment, NULL)) ? status : fail_memory();
}

/* Whether the start may be remembered. An app's own loaders may depend on anything, and what
 * settings put into the environment may be secret. */
static bool is_repeatable(const struct process *process) {
    const struct config *config = &process->plan->context->runtime->config;
    bool is = !process->descriptors.count && !config->inherit && !has_own_loaders(config) &&
              installed_file();
    for (size_t i = 0; i < config->count; i++)
        is &= strcmp(config->settings[i]->section, "environment") != 0;
    /* The cache may be shared with a machine that has another processor. */
    for (size_t i = 0; i < process->modules.count; i++)
        is &= !strstr(module_path(process->modules.items[i]), "/glibc-hwcaps/");
    return is;
}

static void remember(const struct process *process, char *const *argv) {
    const struct list *environment = &process->environment;
    if (!is_repeatable(process))
        return;
    start_depends_on(installed_file());
    start_remember(process->path, argv,
                   (char *const *)environment->items + environment->count - 1 -
                       process->added.count);
}

static berth_status start(const struct process *process, char *const *argv, bool final,
                          int *exit_code) {
    char *const *environment = (char *const *)process->environment.items;
    pid_t child = 0;
    streams_flush();
    if (final) {
        remember(process, argv);
        execve(process->path, argv, environment);
    } else if ((errno = posix_spawn(&child, process->path, NULL, NULL, argv, environment)) == 0) {
        *exit_code = process_wait(child);
    }
    if (child)
        return BERTH_OK;
    const char *interpreter = process->plan->root->object->elf.interpreter;
    if (errno == ENOENT && interpreter)
        return fail(BERTH_NOT_FOUND, "cannot run %s: its interpreter %s is missing", process->path,
                    interpreter);
    if (errno == ENOMEM || errno == EAGAIN || errno == EMFILE || errno == ENFILE)
        return fail_system("cannot run %s", process->path);
    return fail(BERTH_BAD_MODULE, "cannot run %s: %m", process->path);
}

berth_status process_run(const struct program *program, char *const *argv, int *exit_code) {
    struct process process = {&program->driver.plan, program->options.launcher};
    berth_status status = prepare(&process);
    if (!status)
        status = start(&process, argv, program->options.flags & BERTH_RUN_FINAL, exit_code);
    while (process.descriptors.count)
        close((int)(intptr_t)list_pop(&process.descriptors));
    list_free(&process.descriptors);
    list_free(&process.modules);
    list_free(&process.environment);
    list_free_with_items(&process.added);
    free(process.path);
    return status;
}
