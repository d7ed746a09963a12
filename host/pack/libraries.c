/* Takes the wanted modules of each closure into the tree, and lists them in the executable's note.
 * It also keeps a table of library names, from which finish_libraries makes the links in lib/.
 * Plugins and programs in a context have no note, so they depend on those links. */
#include "libraries.h"

#include "app_folder.h"
#include "closure.h"
#include "excludes.h"
#include "mirror.h"
#include "output.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct library_name {
    char *name;
    /* The library that gets the link. `rival` is another of the same name, if modules without a
     * note need both. */
    const struct pack_entry *entry;
    const struct pack_entry *rival;
    bool is_binding; /* a module without a note needs `entry` */
    char *complaint; /* the problem, if such a module has not found the library */
    int exit_status; /* 0 if the complaint is only a notice */
};

static int compare_names(const void *one, const void *other) {
    return strcmp(((const struct library_name *)one)->name,
                  ((const struct library_name *)other)->name);
}

static struct library_name *library_name(struct pack *pack, const char *name) {
    struct library_name **found =
        tfind(&(struct library_name){(char *)name}, &pack->library_names, compare_names);
    if (found)
        return *found;
    struct library_name *fresh = must(calloc(1, sizeof *fresh));
    fresh->name = must(strdup(name));
    must(tsearch(fresh, &pack->library_names, compare_names));
    return fresh;
}

void offer_library(struct pack *pack, const char *name, const struct pack_entry *entry) {
    struct library_name *known = strchr(name, '/') ? NULL : library_name(pack, name);
    if (known && !known->entry)
        known->entry = entry;
}

/* Claims the name for a library that can be found only through lib/. This overrides an offer. */
static void bind_library(struct pack *pack, const char *name, const struct pack_entry *entry) {
    struct library_name *known = library_name(pack, name);
    if (known->is_binding && known->entry != entry)
        known->rival = entry;
    else
        known->entry = entry;
    known->is_binding = true;
}

/* Takes a module that a loader has given as bytes. A compiled one takes the place of its source, so
 * that every way of naming the source still works. */
static struct pack_entry *take_bytes(struct pack *pack, const struct module *module) {
    const char *name = basename(module->name);
    char *real = realpath(module->path, NULL);
    char *named = realpath(module->name, NULL);
    bool replaces =
        real && (strcmp(basename(real), name) == 0 || (named && strcmp(named, real) == 0));
    char *place = replaces ? place_of(pack, real) : must_format("supplied/%s", name);
    free(named);
    free(real);
    struct pack_entry *entry =
        tree_add_bytes(pack, place, module->path, module->bytes.bytes, module->bytes.size);
    if (module->traits & BERTH_TRAIT_EXECUTABLE) {
        entry->kind = ENTRY_EXECUTABLE;
        entry->mode |= (entry->mode & 0444) >> 2; /* for whoever may read it */
    }
    return entry;
}

/* Takes a library's builds for newer processors. They go into glibc-hwcaps beside the baseline's
 * place, where the stub and the loaders look. */
static void take_builds(struct pack *pack, const char *baseline, const struct pack_entry *entry) {
    glob_t found = {0};
    char *folder = folder_of_path(baseline);
    char *place = folder_of_path(entry->place);
    char *levels = pattern_in(folder, "glibc-hwcaps/*");
    glob(levels, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = must_format("%s/%s", found.gl_pathv[i], basename(baseline));
        if (access(path, F_OK) == 0 && !is_excluded(pack, basename(path), path)) {
            pack->has_builds = true;
            take_needs_of(
                pack,
                tree_add_file(pack,
                              must_format("%s/glibc-hwcaps/%s/%s", place,
                                          basename(found.gl_pathv[i]), basename(entry->place)),
                              path),
                false);
        }
        free(path);
    }
    globfree(&found);
    free(levels);
    free(place);
    free(folder);
}

static struct pack_entry *take_module(struct pack *pack, const struct module *module) {
    struct pack_entry *entry = NULL;
    if (module->bytes.bytes) {
        entry = take_bytes(pack, module);
    } else if (module->is_glibcs) {
        entry = tree_add_file(pack, must_format("lib/%s", basename(module->path)), module->path);
    } else {
        char *real = real_path(module->path);
        entry = tree_take_file(pack, real);
        if (!entry->is_code && !(module->traits & BERTH_TRAIT_EXECUTABLE))
            take_builds(pack, module->path, entry);
        free(real);
    }
    entry->is_examined = entry->is_code = true;
    return entry;
}

static void note_facts(struct pack *pack, const struct module *module) {
    pack->traits |= module->traits;
    pack->has_libraries |= !(module->traits & BERTH_TRAIT_EXECUTABLE);
    if (module->glibc_version > pack->oldest_glibc)
        pack->oldest_glibc = module->glibc_version;
}

/* Records a module's problem for finish_libraries. A plugin may count on a library that its program
 * has loaded, so a missing one is judged only when everything has been taken. */
static void complain(struct pack *pack, const struct closure *closure, const struct module *module,
                     bool is_required) {
    int status =
        module->path || closure->status != BERTH_NOT_FOUND ? EXIT_CANNOT_RUN : EXIT_NOT_FOUND;
    if (is_required && (status != EXIT_NOT_FOUND || module == closure->modules))
        give_up(status, "%s", module->problem);
    struct library_name *known = library_name(pack, module->name);
    if (!known->complaint || is_required) {
        free(known->complaint);
        known->complaint = must(strdup(module->problem));
        known->exit_status = is_required ? status : 0;
    }
}

struct pattern_search {
    const char *name;
    bool matches;
};

static void match_newest(const berth_setting *setting, void *user) {
    struct pattern_search *search = user;
    search->matches |= !strcmp(setting->section, "search") && !strcmp(setting->key, "newest") &&
                       fnmatch(setting->value, search->name, 0) == 0;
}

/* A library that matches [search] newest is left out of the note, since which copy is the newest is
 * known only where the pack runs. */
static void add_to_note(struct pack *pack, struct program *program, const char *name,
                        const struct pack_entry *entry) {
    struct pattern_search newest = {name};
    berth_runtime_settings(pack->app->runtime, match_newest, &newest);
    program->has_packed_libraries = true;
    if (buffer_has_word(&program->note, TAG_LIBRARY, name) ||
        (newest.matches && !program->is_berth))
        return;
    buffer_add_word(&program->note, TAG_LIBRARY, name);
    buffer_add_word(&program->note, TAG_LIBRARY_PLACE, entry->place);
}

static void take_dependency(struct pack *pack, struct program *program,
                            const struct module *module) {
    struct pack_entry *entry = take_module(pack, module);
    note_facts(pack, module);
    if (program)
        add_to_note(pack, program, module->name, entry);
    if (module->is_glibcs || strchr(module->name, '$'))
        return;
    if (program && !program->runs_in_context) {
        offer_library(pack, module->name, entry);
    } else if (!strchr(module->name, '/')) {
        bind_library(pack, module->name, entry);
    } else {
        buffer_add_word(&pack->redirects, TAG_LIBRARY, module->name);
        buffer_add_word(&pack->redirects, TAG_LIBRARY_PLACE, entry->place);
    }
}

/* The entry's `program`, made if need be. NULL if the module is no executable that can get a
 * stub. */
static struct program *program_of(struct pack_entry *entry, const struct module *root) {
    if (root->traits & BERTH_TRAIT_FOREIGN)
        say("%s is packed without its libraries: it is privileged, or has an interpreter of its "
            "own",
            short_path(root->path));
    if ((root->traits & BERTH_TRAIT_STATIC) && is_pack(root->path))
        say("%s is a pack itself, and is taken as it is; exclude it if it is left over",
            short_path(root->path));
    if (!(root->traits & BERTH_TRAIT_EXECUTABLE) ||
        (root->traits & (BERTH_TRAIT_FOREIGN | BERTH_TRAIT_STATIC)))
        return NULL;
    if (!entry->program)
        entry->program = must(calloc(1, sizeof *entry->program));
    entry->program->thread_local_size = 0;
    return entry->program;
}

static void add_once(struct buffer *words, enum tag tag, const char *text) {
    if (!buffer_has_word(words, tag, text))
        buffer_add_word(words, tag, text);
}

/* Notes a library that the pack leaves to the system. Its path is recorded only if that is a system
 * path, since the user's own folders are no part of a pack. */
static void leave_to_system(struct pack *pack, struct program *program,
                            const struct module *module) {
    const char *known =
        module->path && is_system_path(module->path) ? module->path : basename(module->name);
    add_once(&pack->systems_libraries, TAG_SYSTEMS_LIBRARY, known);
    if (program) {
        program->needs_systems_libraries = true;
        add_once(&program->note, TAG_SYSTEMS_LIBRARY, known);
    }
}

static void take_closure(struct pack *pack, const struct closure *closure, struct program *program,
                         bool is_required) {
    note_facts(pack, closure->modules);
    for (const struct module *each = closure->modules; each < closure->modules + closure->count;
         each++) {
        if (program) {
            program->traits |= each->traits;
            program->thread_local_size +=
                each == closure->modules || each->is_glibcs ? 0 : each->thread_local_size;
        }
        if (!each->is_wanted && !each->is_glibcs && is_needed_by_wanted(closure, each))
            leave_to_system(pack, program, each);
        if (!each->is_wanted)
            continue;
        if (each->problem && program)
            give_up(each->path ? EXIT_CANNOT_RUN : exit_status_for(closure->status), "%s",
                    each->problem);
        if (each->problem)
            complain(pack, closure, each, is_required);
        if (each->path && each != closure->modules)
            take_dependency(pack, program, each);
    }
}

struct pack_entry *take_program(struct pack *pack, const char *name, bool runs_in_context) {
    struct closure closure = closure_of(pack, name, true);
    const struct module *root = closure.modules;
    if (!root->path)
        give_up(exit_status_for(closure.status), "%s", root->problem);
    for (const struct module *each = root; each < root + closure.count; each++)
        if (each->is_wanted && each->problem)
            give_up(each->path ? EXIT_CANNOT_RUN : exit_status_for(closure.status), "%s",
                    each->problem);
    struct pack_entry *entry = take_module(pack, root);
    struct program *program = program_of(entry, root);
    if (program)
        program->runs_in_context |= runs_in_context;
    take_closure(pack, &closure, program, true);
    closure_free(&closure);
    return entry;
}

struct pack_entry *take_library(struct pack *pack, const char *name, bool is_required) {
    struct closure closure = closure_of(pack, name, false);
    const struct module *root = closure.modules;
    struct pack_entry *entry = NULL;
    if (!root->path && is_required)
        give_up(exit_status_for(closure.status), "%s", root->problem);
    if (root->path && (pack->with_libc || !root->is_glibcs)) {
        entry = take_module(pack, root);
        offer_library(pack, name, entry);
        take_closure(pack, &closure, NULL, is_required);
    }
    closure_free(&closure);
    return entry;
}

static bool begins_as_elf(const char *path) {
    char magic[SELFMAG];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        give_up(EXIT_BERTH, "cannot read %s: %m", short_path(path));
    bool does =
        read(file, magic, sizeof magic) == sizeof magic && memcmp(magic, ELFMAG, SELFMAG) == 0;
    close(file);
    return does;
}

/* An ELF file is tried as a library and then as a program. If it is neither for this machine, it is
 * data. */
void take_needs_of(struct pack *pack, struct pack_entry *entry, bool is_required) {
    if (entry->is_examined || entry->bytes ||
        (entry->kind != ENTRY_FILE && entry->kind != ENTRY_EXECUTABLE))
        return;
    entry->is_examined = true;
    char *path = source_of(pack, entry);
    for (int is_program = 0, is_module = begins_as_elf(path); is_module && is_program < 2;
         is_program++) {
        struct closure closure = closure_of(pack, path, is_program);
        if (closure.modules->path && !closure.modules->is_glibcs) {
            take_closure(pack, &closure, program_of(entry, closure.modules), is_required);
            entry->is_code = true;
            is_module = false;
        }
        closure_free(&closure);
    }
    free(path);
}

struct pending {
    struct pack_entry **entries;
    size_t count;
};

static void note_pending(struct pack_entry *entry, void *user) {
    struct pending *pending = user;
    if (pending->entries)
        pending->entries[pending->count] = entry;
    pending->count++;
}

/* It lists the entries first, since taking their needs adds to the tree, which a walk cannot
 * bear. */
void take_needs_of_all(struct pack *pack, bool is_required) {
    struct pending pending = {0};
    tree_walk(pack, note_pending, &pending);
    pending = (struct pending){must(calloc(pending.count + 1, sizeof(struct pack_entry *)))};
    tree_walk(pack, note_pending, &pending);
    for (size_t i = 0; i < pending.count; i++)
        take_needs_of(pack, pending.entries[i], is_required);
    free(pending.entries);
}

static void match_name(struct pack_entry *entry, void *user) {
    struct pattern_search *search = user;
    search->matches |= strcmp(basename(entry->place), search->name) == 0;
}

static void report_missing(const struct pack *pack, const struct library_name *known) {
    struct pattern_search search = {known->name};
    tree_walk(pack, match_name, &search);
    if (!search.matches && known->exit_status)
        give_up(known->exit_status, "%s", known->complaint);
    if (!search.matches)
        say("%.*s; it is packed all the same", (int)strcspn(known->complaint, "\n"),
            known->complaint);
}

/* Two libraries in the app's folder may share a name, since their users find them by $ORIGIN.
 * Neither then gets a link. */
static void finish_name(const void *node, VISIT order, void *user) {
    struct pack *pack = user;
    const struct library_name *known = *(const struct library_name *const *)node;
    if (order != postorder && order != leaf)
        return;
    if (known->complaint && !known->entry)
        report_missing(pack, known);
    if (known->rival && !(is_in_root(pack, known->entry) && is_in_root(pack, known->rival)))
        give_up(EXIT_BERTH,
                "plugins need two libraries named %s, %s and %s; put both into the app's folder",
                known->name, source_of(pack, known->entry), source_of(pack, known->rival));
    if (known->entry && !known->rival)
        tree_add_link(pack, must_format("lib/%s", known->name), known->entry->place);
}

void finish_libraries(struct pack *pack) {
    twalk_r(pack->library_names, finish_name, pack);
}
