/* Rows that get a fresh instance of a library, call it once and drop it. */
#include "bench.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <sqlite3.h>

/* More files than the caches hold, so that each is forgotten before its next turn. */
enum {
    DISTINCT_FILES = 160
};

struct library tiny_library(void) {
    return (struct library){open_runtime(NULL), subject_path("tiny.so"), "tiny_next", 1};
}

/* libm stays open, as berth keeps it, so that dlopen does not pay for it in every cycle. */
static struct library sqlite_library(berth_runtime *runtime) {
    struct link_map *map = NULL;
    require(dlopen(LIBM_SO, RTLD_NOW), LIBM_SO);
    void *handle = dlopen("libsqlite3.so.0", RTLD_NOW);
    require(handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0, "libsqlite3.so.0");
    struct library library = {runtime, format("%s", map->l_name), "sqlite3_libversion_number",
                              SQLITE_VERSION_NUMBER};
    dlclose(handle);
    return library;
}

static void call(void *address, const struct library *library) {
    require(address && ((int (*)(void))address)() == library->answer, library->function);
}

berth_context *context_with(const struct library *library) {
    berth_context *context = NULL;
    require_ok(berth_context_open(library->runtime, NULL, &context));
    require_ok(berth_context_load(context, library->path));
    return context;
}

void call_in(berth_context *context, const struct library *library) {
    berth_handle handle = 0;
    require_ok(berth_context_symbol(context, NULL, library->function, &handle));
    call(berth_handle_enter(handle), library);
    berth_handle_leave(handle);
    berth_handle_close(handle);
}

void unload(berth_context *context) {
    require_ok(berth_context_unload(context, 0));
    berth_context_close(context);
}

void context_cycle(const void *library) {
    berth_context *context = context_with(library);
    call_in(context, library);
    unload(context);
}

static void *call_through(void *handle, const struct library *library) {
    require(handle, library->path);
    call(dlsym(handle, library->function), library);
    return handle;
}

void *dlopen_and_call(const struct library *library) {
    return call_through(dlopen(library->path, RTLD_NOW), library);
}

static void dlopen_cycle(const void *library) {
    dlclose(dlopen_and_call(library));
}

static void dlmopen_cycle(const void *subject) {
    const struct library *library = subject;
    dlclose(call_through(dlmopen(LM_ID_NEWLM, library->path, RTLD_NOW), library));
}

bool compare_cycles(struct goal goal, const struct library *library) {
    const char *process[] = {subject_path("call"), library->path, library->function, NULL};
    return compare(goal, (struct side[]){{"berth", context_cycle, library},
                                         {"dlopen", dlopen_cycle, library},
                                         {"dlmopen", dlmopen_cycle, library},
                                         {"a process", spawn, process},
                                         {0}});
}

bool row_tiny(void) {
    struct library tiny = tiny_library();
    return compare_cycles((struct goal){1.5, 1.0}, &tiny);
}

bool row_sqlite(void) {
    struct library sqlite = sqlite_library(open_runtime(NULL));
    return compare_cycles((struct goal){1.2, 1.0}, &sqlite);
}

struct series {
    struct library library;
    const char *const *paths;
    void (*cycle)(const void *library);
    unsigned *next;
};

static void cycle_next(const void *subject) {
    const struct series *series = subject;
    struct library library = series->library;
    library.path = series->paths[(*series->next)++ % DISTINCT_FILES];
    series->cycle(&library);
}

static bool compare_first(struct goal goal, struct library library) {
    const char *const *paths = copies_of(library.path, DISTINCT_FILES);
    struct series own = {library, paths, context_cycle, &(unsigned){0}};
    struct series peer = {library, paths, dlopen_cycle, &(unsigned){DISTINCT_FILES / 2}};
    return compare(
        goal, (struct side[]){{"berth", cycle_next, &own}, {"dlopen", cycle_next, &peer}, {0}});
}

bool row_first(void) {
    return compare_first((struct goal){3, 2}, tiny_library());
}

/* The copies stand in for the system's files, of which berth takes no snapshot. */
bool row_first_sqlite(void) {
    return compare_first((struct goal){3, 2},
                         sqlite_library(open_runtime("[context]\nsnapshot = no\n")));
}

/* What the safety of a snapshot costs: a copy of the whole file, which dlopen does not make. */
bool row_first_snapshot(void) {
    return compare_first((struct goal){0}, sqlite_library(open_runtime(NULL)));
}

struct instance {
    berth_context *context;
    const struct library *library;
};

static void reset_cycle(const void *subject) {
    const struct instance *instance = subject;
    require_ok(berth_context_reset(instance->context));
    call_in(instance->context, instance->library);
}

static bool compare_reset(struct library library) {
    struct instance instance = {context_with(&library), &library};
    return compare((struct goal){20, 100, .inverted = true},
                   (struct side[]){{"berth", reset_cycle, &instance},
                                   {"the dlopen cycle", dlopen_cycle, &library},
                                   {0}});
}

bool row_reset(void) {
    return compare_reset(tiny_library());
}

bool row_reset_sqlite(void) {
    return compare_reset(sqlite_library(open_runtime(NULL)));
}
