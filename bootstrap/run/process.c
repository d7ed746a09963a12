#include "process.h"

#include "base/error.h"
#include "base/list.h"
#include "base/memory_file.h"
#include "base/paths.h"
#include "base/process.h"
#include "base/text.h"
#include "config.h"
#include "context/context.h"
#include "context/runtime.h"
#include "elf/file.h"
#include "glibc/libraries.h"
#include "glibc/streams.h"
#include "image/module.h"
#include "object/object.h"
#include "object/privileges.h"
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
    char *path;
    struct list modules;     /* the program and all that it needs */
    struct list folders;     /* the search path */
    struct list glibc_names; /* of glibc's libraries that lie in those folders */
    bool sees_libraries;     /* in those folders, for the program to open later */
    struct list environment; /* ends with NULL */
    struct list added;       /* the entries that berth has made */
    struct list descriptors; /* of modules that came as bytes, for the process to inherit */
};

static char *path_for(struct process *process, const struct object *object) {
    if (!object->from_bytes)
        return strdup(object->path);
    int file = memory_file_create(basename(object->path));
    if (file < 0)
        return NULL;
    if (!list_push(&process->descriptors, (void *)(intptr_t)file)) {
        close(file);
        return NULL;
    }
    return write_fully(file, object->bytes, object->size, 0, file_size_limit()) &&
                   fchmod(file, S_IRUSR | S_IXUSR) == 0
               ? text_format(AUDIT_DESCRIPTOR "%d", file)
               : NULL;
}

static void add_piece(struct text *row, const char *piece) {
    row->failed |= !piece;
    if (piece)
        text_add(row, "%zu:%s", strlen(piece), piece);
}

static void add_library(struct process *process, struct text *row, const char *name,
                        const struct module *library) {
    char *path =
        library->object ? path_for(process, library->object) : strdup(library->shared->path);
    add_piece(row, name);
    add_piece(row, path);
    free(path);
}

static bool is_left_to_glibc(const struct module *module) {
    return !module->object && (!module->shared || module->shared->global);
}

/* By each name under which a module is needed. A name in place of a path is ld.so's to find. */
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
    for (size_t i = 0; i < 2 * process->glibc_names.count; i++)
        add_piece(&row, process->glibc_names.items[i / 2]);
    list_free(&named);
    return text_finish(&row);
}

static char *folder_row(const struct process *process) {
    struct text row = {0};
    text_add(&row, AUDIT_FOLDERS);
    for (size_t i = 0; i < process->folders.count; i++)
        add_piece(&row, process->folders.items[i]);
    return text_finish(&row);
}

/* With an audit module, ld.so sizes static TLS before it has seen the libraries. */
static char *tls_tunable(const struct process *process) {
    uint64_t bytes = 16 << 10;
    for (size_t i = 0; i < process->modules.count; i++) {
        const struct module *module = process->modules.items[i];
        bytes += module->object ? module_elf(module)->tls_size + 64 : 0;
    }
    return text_format("GLIBC_TUNABLES=glibc.rtld.optional_static_tls=%llu",
                       (unsigned long long)bytes);
}

static bool list_folders(struct process *process) {
    const char *folder = NULL;
    for (size_t i = 0; (folder = search_folder(process->plan->context, i)); i++)
        if (!list_push(&process->folders, (void *)folder))
            return false;
    return true;
}

/* glibc's own libraries must match ld.so, so for the system's they never come from here. */
static bool survey_folder(struct process *process, const char *path) {
    bool is_systems = !object_why_no_paths(process->plan->root->object);
    DIR *folder = opendir(path);
    bool whole = folder || !is_failure_to_look(errno);
    for (const struct dirent *entry; folder && whole && (entry = readdir(folder));) {
        const char *suffix = strstr(entry->d_name, ".so");
        if (!suffix || (suffix[3] && suffix[3] != '.'))
            continue;
        process->sees_libraries = true;
        if (is_systems && is_runtime_library(entry->d_name) && !is_sanitizer_runtime(entry->d_name))
            whole = list_push_owned(&process->glibc_names, strdup(entry->d_name));
    }
    if (folder)
        closedir(folder);
    return whole;
}

static bool survey(struct process *process) {
    bool whole =
        list_folders(process) && module_add_closure(&process->modules, process->plan->root);
    for (size_t i = 0; whole && i < process->folders.count; i++)
        whole = survey_folder(process, process->folders.items[i]);
    return whole;
}

/* Only glibc's ld.so, wherever it lies, loads the audit module, which cleans the environment. */
static bool takes_paths(const struct object *object) {
    const char *interpreter = object->elf.interpreter;
    return !object_why_privileged(object) && interpreter &&
           (starts_with(basename(interpreter), "ld-linux") ||
            starts_with(basename(interpreter), "ld-2."));
}

/* If ld.so would find just what berth would, the program starts exactly as it always does. */
static bool needs_audit(const struct process *process) {
    const struct plan *plan = process->plan;
    if (!takes_paths(plan->root->object))
        return false;
    bool differs = process->sees_libraries || context_has_own_folders(plan->context) ||
                   plan->context->modules.first ||
                   config_find(&plan->context->runtime->config, "search", "path", 0);
    for (size_t i = 1; i < plan->steps.count; i++) {
        const struct step *step = plan->steps.items[i];
        differs |= step->module->object && !step->resolution.by_system;
    }
    return differs;
}

static berth_status add_audit_entries(struct process *process) {
    /* The child would be set-uid too, so ld.so would ignore the module and find other libraries. */
    if (getuid() != geteuid() || getgid() != getegid())
        return fail(BERTH_SYSTEM, "cannot pass search paths to a process from a set-uid host");
    char *module = installed_module(AUDIT_MODULE);
    if (!module && is_failure_to_look(errno))
        return fail_system("cannot look for lib/berth/" AUDIT_MODULE);
    if (!module || strchr(module, ':')) {
        free(module);
        return fail(BERTH_SYSTEM, "cannot pass search paths to a process: lib/berth/" AUDIT_MODULE
                                  " is missing from this installation, or its path has a ':'");
    }
    bool added = list_push_owned(&process->added, text_format("LD_AUDIT=%s", module)) &&
                 list_push_owned(&process->added, tls_tunable(process)) &&
                 list_push_owned(&process->added, library_row(process)) &&
                 list_push_owned(&process->added, folder_row(process));
    free(module);
    return added ? BERTH_OK : fail_system("cannot prepare the process");
}

/* The program can see by which path it was started. */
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
    if (!process->path || !survey(process))
        return fail_system("cannot prepare the process");
    size_t own_descriptors = process->descriptors.count;
    berth_status status = needs_audit(process) ? add_audit_entries(process) : BERTH_OK;
    bool whole = true;
    for (size_t i = own_descriptors; i < process->descriptors.count; i++)
        fcntl((int)(intptr_t)process->descriptors.items[i], F_SETFD, 0);
    for (char **entry = environ; entry && *entry; entry++)
        whole &= list_push(&process->environment, *entry);
    for (size_t i = 0; i < process->added.count; i++)
        whole &= list_push(&process->environment, process->added.items[i]);
    return status || (whole && list_push(&process->environment, NULL)) ? status : fail_memory();
}

static berth_status start(const struct process *process, char *const *argv, bool final,
                          int *exit_code) {
    char *const *environment = (char *const *)process->environment.items;
    pid_t child = 0;
    streams_flush();
    if (final)
        execve(process->path, argv, environment);
    else if ((errno = posix_spawn(&child, process->path, NULL, NULL, argv, environment)) == 0)
        *exit_code = process_wait(child);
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
    struct process process = {.plan = &program->driver.plan};
    berth_status status = prepare(&process);
    if (!status)
        status = start(&process, argv, program->options.flags & BERTH_RUN_FINAL, exit_code);
    while (process.descriptors.count)
        close((int)(intptr_t)list_pop(&process.descriptors));
    list_free(&process.descriptors);
    list_free(&process.modules);
    list_free(&process.folders);
    list_free_with_items(&process.glibc_names);
    list_free(&process.environment);
    list_free_with_items(&process.added);
    free(process.path);
    return status;
}
