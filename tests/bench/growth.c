/* Rows that set ten times an input against that input. */
#include "bench.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct sized {
    unsigned size;
    const void *subject;
};

static bool compare_tenfold(void (*work)(const void *), struct sized large, struct sized small) {
    return compare((struct goal){15, 10},
                   (struct side[]){{format("%u", large.size), work, &large, .batch = 1},
                                   {format("%u", small.size), work, &small, .batch = 1},
                                   {0}});
}

/* A file of `first` and then `count` lines, each with its number in the middle. */
static const char *numbered_file(const char *name, const char *first, const char *before,
                                 const char *after, unsigned count) {
    const char *path = format("%s/%u-%s", scratch_folder, count, name);
    FILE *file = fopen(path, "w");
    require(file, path);
    fputs(first, file);
    for (unsigned i = 0; i < count; i++)
        fprintf(file, "%s%u%s\n", before, i, after);
    require(fclose(file) == 0, path);
    return path;
}

static void search_all_paths(const void *subject) {
    berth_runtime_options options = {sizeof options,
                                     .config_file = ((const struct sized *)subject)->subject};
    struct library zlib = {.path = "libz.so.1"};
    require_ok(berth_runtime_open(&options, &zlib.runtime));
    unload(context_with(&zlib));
    berth_runtime_close(zlib.runtime);
}

static struct sized paths(unsigned count) {
    return (struct sized){count,
                          numbered_file("paths.ini", "[search]\n", "path = folder", "", count)};
}

bool row_growth_paths(void) {
    return compare_tenfold(search_all_paths, paths(9000), paths(900));
}

/* Each context imports one module from each of the `reach` before it. The modules lie in the first
 * context, so that only berth's own share is timed. */
static void import_and_close(unsigned count, unsigned reach, const char *const *files) {
    struct library first = {open_runtime(NULL), files[0]};
    berth_context **contexts = calloc(count, sizeof(berth_context *));
    berth_handle handle = 0;
    require(contexts, "memory");
    require_ok(berth_context_load(contexts[0] = context_with(&first), files[1]));
    for (unsigned i = 1; i < count; i++) {
        require_ok(berth_context_open(first.runtime, NULL, &contexts[i]));
        for (unsigned back = 1; back <= reach; back++)
            require_ok(berth_context_import(contexts[i], contexts[i < back ? 0 : i - back],
                                            files[back - 1]));
    }
    require_ok(berth_context_symbol(contexts[count - 1], NULL, "tiny_next", &handle));
    berth_runtime_close(first.runtime);
    berth_handle_close(handle);
    require_ok(berth_context_unload(contexts[0], 0));
    for (unsigned i = 0; i < count; i++)
        berth_context_close(contexts[i]);
    free(contexts);
}

static void make_chain(const void *subject) {
    import_and_close(((const struct sized *)subject)->size, 1,
                     ((const struct sized *)subject)->subject);
}

static void make_ladder(const void *subject) {
    import_and_close(((const struct sized *)subject)->size, 2,
                     ((const struct sized *)subject)->subject);
}

static bool compare_imports(void (*work)(const void *)) {
    const char *const *files = copies_of(subject_path("tiny.so"), 2);
    return compare_tenfold(work, (struct sized){10000, files}, (struct sized){1000, files});
}

bool row_growth_chain(void) {
    return compare_imports(make_chain);
}

bool row_growth_ladder(void) {
    return compare_imports(make_ladder);
}

static void ignore(const berth_resolution *resolution, void *unused) {
    (void)resolution, (void)unused;
}

static void use_all_symbols(const void *subject) {
    const struct sized *input = subject;
    struct library library = {open_runtime(NULL), input->subject};
    berth_context *context = NULL;
    char name[32];
    require_ok(berth_context_open(library.runtime, NULL, &context));
    require_ok(berth_context_explain(context, library.path, NULL, ignore, NULL));
    require_ok(berth_context_load(context, library.path));
    for (unsigned i = 0; i < input->size; i++) {
        berth_handle handle = 0;
        snprintf(name, sizeof name, "f%u", i);
        require_ok(berth_context_symbol(context, NULL, name, &handle));
        berth_handle_close(handle);
    }
    unload(context);
    berth_runtime_close(library.runtime);
}

/* A library that defines that many functions, and a program that imports them all. */
static struct sized symbols(unsigned count) {
    const char *definitions = numbered_file("defines.c", "", "char f", " = 1;", count);
    const char *uses = numbered_file("uses.s", ".data\n", ".quad f", "", count);
    const char *main_file = numbered_file("main.c", "int main(void) { return 0; }\n", "", "", 0);
    const char *library = format("%s/defines%u.so", scratch_folder, count);
    const char *program = format("%s/uses%u.so", scratch_folder, count);
    spawn((const char *[]){"cc", "-shared", "-fPIC", definitions, "-o", library, NULL});
    spawn((const char *[]){"cc", "-shared", "-fPIC", "-Wa,--noexecstack", uses, main_file, library,
                           "-o", program, NULL});
    return (struct sized){count, program};
}

bool row_growth_symbols(void) {
    return compare_tenfold(use_all_symbols, symbols(50000), symbols(5000));
}

static int start_threads(void *function, void *count) {
    return ((int (*)(unsigned))function)(*(unsigned *)count);
}

static void start_many_threads(const void *subject) {
    struct sized input = *(const struct sized *)subject;
    berth_context *context = context_with(input.subject);
    berth_handle handle = 0;
    int started = 0;
    require_ok(berth_context_symbol(context, NULL, "crowd_gather", &handle));
    require_ok(berth_handle_call(handle, start_threads, &input.size, &started));
    require((unsigned)started == input.size, "the threads");
    berth_handle_close(handle);
    unload(context);
}

static void start_plain_threads(const void *subject) {
    struct sized input = *(const struct sized *)subject;
    void *library = dlopen(((const struct library *)input.subject)->path, RTLD_NOW);
    require(library &&
                (unsigned)start_threads(dlsym(library, "crowd_gather"), &input.size) == input.size,
            "the threads");
    dlclose(library);
}

static double growth_of(const void *subject) {
    const struct side *side = subject;
    double many =
        time_batch(&(struct side){.work = side->work, &(struct sized){5000, side->subject}}, 1);
    return many /
           time_batch(&(struct side){.work = side->work, &(struct sized){500, side->subject}}, 4);
}

bool row_growth_threads(void) {
    struct library crowd = {open_runtime(NULL), subject_path("crowd.so")};
    struct side own = {.work = start_many_threads, &crowd};
    struct side plain = {.work = start_plain_threads, &crowd};
    return compare((struct goal){1.25, 1, .is_growth = true},
                   (struct side[]){{"berth", NULL, &own, .batch = 1, .report = growth_of},
                                   {"plain threads", NULL, &plain, .batch = 1, .report = growth_of},
                                   {0}});
}
