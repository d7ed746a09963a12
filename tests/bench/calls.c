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
        (struct goal){1.5, 1.1},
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
    return compare((struct goal){30, .is_difference = true},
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

/* Each side is a process of its own, which times itself. */
static struct side python_side(const char *name, const char *way) {
    const char **words = calloc(6, sizeof *words);
    require(words, "memory");
    memcpy(words,
           WORDS("/usr/bin/python3", "-B", subject_path("calls.py"), subject_path("tiny.so"), way),
           5 * sizeof *words);
    return (struct side){name, NULL, words, .batch = 1, .report = spawn_for_number};
}

static bool compare_python(const char *way) {
    require(setenv("PYTHONPATH", subject_path("../lib/python"), 1) == 0, "PYTHONPATH");
    return compare((struct goal){1.5, 1.1},
                   (struct side[]){python_side("berth", way),
                                   python_side("ctypes", "ctypes"),
                                   python_side("a multiprocessing worker", "worker"),
                                   {0}});
}

bool row_python(void) {
    return compare_python("ordinary");
}

bool row_contained_python_call(void) {
    return compare_python("contained");
}

static void run_query(const void *function) {
    require(((int (*)(void))function)() == 1, "the query");
}

bool row_code(void) {
    struct library query = {open_runtime(NULL), subject_path("query.so"), "query_run", 1};
    void *own = berth_handle_enter(handle_for(&query));
    void *peer = dlsym(dlopen_and_call(&query), query.function);
    return compare((struct goal){1.02, 1.0},
                   (struct side[]){{"berth", run_query, own}, {"dlopen", run_query, peer}, {0}});
}
