/* Rows for what it costs to use a context that is loaded. */
#include "bench.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAIRS = 10000
};

static void enter_and_leave(const void *subject) {
    berth_handle handle = *(const berth_handle *)subject;
    for (unsigned i = 0; i < PAIRS; i++) {
        require(berth_handle_enter(handle), "enter");
        berth_handle_leave(handle);
    }
}

static void add_and_subtract(const void *unused) {
    static _Alignas(64) atomic_long count;
    (void)unused;
    for (unsigned i = 0; i < PAIRS; i++) {
        require(atomic_fetch_add(&count, 1) >= 0, "add");
        atomic_fetch_sub(&count, 1);
    }
}

berth_handle handle_for(const struct library *library) {
    berth_handle handle = 0;
    require_ok(berth_context_symbol(context_with(library), NULL, library->function, &handle));
    return handle;
}

bool row_handle(void) {
    struct library tiny = tiny_library();
    berth_handle handle = handle_for(&tiny);
    return compare(
        (struct goal){0},
        (struct side[]){{"berth", enter_and_leave, &handle, .operations = PAIRS},
                        {"atomic add and subtract", add_and_subtract, .operations = PAIRS},
                        {0}});
}

static void call_often(const void *subject) {
    int (*volatile function)(void) = *(int (*const *)(void))subject;
    for (unsigned i = 0; i < PAIRS; i++)
        require(function() > 0, "the call");
}

static bool compare_pointer(const struct library *library) {
    berth_function guarded = NULL;
    berth_handle handle = handle_for(library);
    require_ok(berth_handle_function(handle, NULL, &guarded));
    void *plain = berth_handle_enter(handle);
    berth_handle_leave(handle);
    return compare((struct goal){0},
                   (struct side[]){{"berth", call_often, &guarded, .operations = PAIRS},
                                   {"a plain call", call_often, &plain, .operations = PAIRS},
                                   {0}});
}

bool row_pointer(void) {
    struct library tiny = tiny_library();
    return compare_pointer(&tiny);
}

bool row_contained_pointer(void) {
    struct library tiny = contained_library("tiny.so", tiny_library().function);
    return compare_pointer(&tiny);
}

/* Each side is a process of its own, which times itself. `more` may be NULL. */
static struct side python_side(const char *name, const char *script, const char *way,
                               const char *more) {
    const char **words = calloc(7, sizeof *words);
    require(words && setenv("PYTHONPATH", subject_path("../lib/python"), 1) == 0, "PYTHONPATH");
    memcpy(
        words,
        WORDS("/usr/bin/python3", "-B", subject_path(script), subject_path("tiny.so"), way, more),
        6 * sizeof *words);
    return (struct side){name, NULL, words, .batch = 1, .report = spawn_for_number};
}

static bool compare_python(double limit, const char *way) {
    return compare(
        (struct goal){limit, 1.1},
        (struct side[]){python_side("berth", "calls.py", way, NULL),
                        python_side("ctypes", "calls.py", "ctypes", NULL),
                        python_side("a multiprocessing worker", "calls.py", "worker", NULL),
                        {0}});
}

bool row_python(void) {
    return compare_python(1.5, "ordinary");
}

bool row_contained_python_call(void) {
    return compare_python(1.7, "contained");
}

static bool compare_pools(double limit, double aim, const char *kind, const char *peer) {
    return compare((struct goal){limit, aim, .inverted = true},
                   (struct side[]){python_side("berth.Pool", "pools.py", kind, "berth"),
                                   python_side(peer, "pools.py", kind, "processes"),
                                   {0}});
}

bool row_pool(void) {
    return compare_pools(4, 10, "small", "ProcessPoolExecutor");
}

bool row_pool_fresh(void) {
    return compare_pools(10, 30, "fresh", "a forked process for each");
}

bool row_pool_array(void) {
    return compare_pools(5, 20, "array", "ProcessPoolExecutor");
}

static void run_query(const void *function) {
    require(((int (*)(void))function)() == 1, "the query");
}

bool row_code(void) {
    struct library query = {open_runtime(NULL), subject_path("query.so"), "query_run", 1};
    void *own = berth_handle_enter(handle_for(&query));
    void *peer = dlsym(dlopen_and_call(&query), query.function);
    return compare((struct goal){1.05, 1.0},
                   (struct side[]){{"berth", run_query, own}, {"dlopen", run_query, peer}, {0}});
}
