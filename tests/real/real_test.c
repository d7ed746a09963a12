/* real_test [PATTERN]: each library gives the answer that it gives under dlopen, three times at
 * once, and leaves nothing behind. */
#include "../api/contained.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    AT_ONCE = 3,
    WARM_CYCLES = 5,
    CYCLES = 100,
    KILOBYTES_A_CYCLE = 20
};

static const char *subject;

/* What a child finds with a plain dlopen. */
static struct {
    int answer;
    long addresses; /* the bytes of them that the library has taken */
} * lone;

static long addresses_in_use(void) {
    return own_status("VmSize:") << 10;
}

static void work_under_dlopen(void) {
    long before = addresses_in_use();
    void *address = dlsym(dlopen(subject, RTLD_NOW | RTLD_GLOBAL), "work");
    lone->answer = invoke(address, NULL);
    lone->addresses = addresses_in_use() - before;
    _exit(1); /* before the library's own end, which is not what is tested */
}

static void *cycle(void *answer) {
    berth_context *context = NULL;
    berth_context_options options = {sizeof options, BERTH_CONTEXT_CONTAINED};
    if (berth_context_open_with(runtime, &options, &context) ||
        berth_context_load_with(context, subject, BERTH_LOAD_GLOBAL) ||
        try_call(context, "work", NULL, answer) || berth_context_unload(context, 20000)) {
        fprintf(stderr, "%s\n", berth_error());
        *(int *)answer = 0;
    }
    berth_context_close(context);
    return NULL;
}

/* Under `ulimit -v`, one fewer if three would not fit without berth either. Go 1.24 reserves over a
 * gigabyte. */
static int instances_that_fit(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    if ((rlim_t)(addresses_in_use() + AT_ONCE * lone->addresses) <= limit.rlim_cur)
        return AT_ONCE;
    printf("# one fewer at once, since each takes %ld MB under dlopen\n", lone->addresses >> 20);
    return AT_ONCE - 1;
}

static void cycle_at_once(void) {
    int count = instances_that_fit();
    pthread_t threads[AT_ONCE];
    int answers[AT_ONCE] = {0};
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, cycle, &answers[i]), 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < count; i++)
        assert_int_equal(answers[i], lone->answer);
}

static void cycle_in_turn(int count) {
    for (int i = 0; i < count; i++) {
        int answer = 0;
        cycle(&answer);
        assert_int_equal(answer, lone->answer);
    }
}

static void try_library(void **state) {
    subject = strdup(fixture(*state));
    lone = mmap(NULL, sizeof *lone, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    in_child(work_under_dlopen);
    assert_true(lone->answer > 0);
    int threads = count_threads();
    cycle_at_once();
    cycle_in_turn(WARM_CYCLES);
    long memory = memory_in_use();
    int descriptors = count_descriptors();
    cycle_in_turn(CYCLES);
    memory = memory_in_use() - memory;
    printf("# %.1f KB a cycle\n", (double)memory / CYCLES);
    assert_true(memory <= (long)KILOBYTES_A_CYCLE * CYCLES);
    assert_int_equal(count_descriptors(), descriptors);
    assert_threads(threads);
}

#define LIBRARY(name, path)                                                                        \
    { name, try_library, open_runtime, close_runtime, path }

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIBRARY("OpenBLAS", "../real/blas.so"),   LIBRARY("CPython", "../real/python.so"),
        LIBRARY("Go", "../real/routines.so"),     LIBRARY("GIO", "../real/gio.so"),
        LIBRARY("Mesa", "../real/mesa.so"),       LIBRARY("Boehm", "../real/collector.so"),
        LIBRARY("Fortran", "../real/records.so"), LIBRARY("ngspice", "../real/spice.so"),
        LIBRARY("Rust", "contained/rusty.so"),    LIBRARY("libxml2", "../real/xml.so"),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
