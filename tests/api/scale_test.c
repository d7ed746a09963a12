/* Many contexts at once, and many one after another. */
#include "lifetime.h"

#include <glob.h>
#include <ladspa.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum {
    WARM_UP = 50,
    HEAP_SLACK = 4096, /* far less than the smallest block for each cycle */
    LARGEST_CACHED = 1032,
    MORE_THAN_CACHED = 64
};

/* malloc's cache for the thread counts as used, so it is measured full each time. */
static void fill_thread_cache(void) {
    for (size_t size = 24; size <= LARGEST_CACHED; size += 16) {
        void *volatile blocks[MORE_THAN_CACHED];
        for (size_t i = 0; i < MORE_THAN_CACHED; i++)
            blocks[i] = malloc(size);
        for (size_t i = 0; i < MORE_THAN_CACHED; i++)
            free(blocks[i]);
    }
}

static size_t heap_in_use(void) {
    fill_thread_cache();
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void assert_flat(void (*cycle)(void), int cycles) {
    for (int i = 0; i < WARM_UP; i++)
        cycle();
    int mappings = count_mappings("");
    int descriptors = count_descriptors();
    size_t heap = heap_in_use();
    for (int i = 0; i < repeats(cycles); i++)
        cycle();
    assert_in_range(heap_in_use(), 1, heap + HEAP_SLACK);
    assert_int_equal(count_mappings(""), mappings);
    assert_int_equal(count_descriptors(), descriptors);
}

static void cycle_c(void) {
    berth_context *context = named_context("cycle", "lifetime/ordered.so");
    assert_int_equal(call(context, "register_all"), 0);
    unload_and_close(context);
}

static void cycle_cxx(void) {
    berth_context *context = context_with("lifetime/cxx.so");
    assert_int_equal(call(context, "use_library"), 3);
    assert_int_equal(call(context, "use_static"), 0);
    assert_int_equal(call(context, "use_thread_local"), 0);
    unload_and_close(context);
}

static void cycle_threads(void) {
    berth_context *context = context_with("lifetime/threads.so");
    assert_int_equal(call(context, "start_obedient"), 0);
    unload_and_close(context);
}

TEST(ten_thousand_cycles_of_c_leave_nothing) {
    assert_flat(cycle_c, 10000);
}

TEST(a_thousand_cycles_of_cxx_leave_nothing) {
    assert_flat(cycle_cxx, 1000);
}

TEST(cycles_without_the_cache_leave_nothing) {
    reopen_runtime((berth_runtime_options){.flags = BERTH_RUNTIME_NO_CACHE});
    assert_flat(cycle_c, 1000);
}

/* glibc keeps the stack of a thread that is still ending, so only the heap is compared. */
TEST(cycles_with_threads_leave_no_heap) {
    for (int i = 0; i < WARM_UP; i++)
        cycle_threads();
    size_t heap = heap_in_use();
    for (int i = 0; i < repeats(1000); i++)
        cycle_threads();
    assert_in_range(heap_in_use(), 1, heap + HEAP_SLACK);
}

TEST(a_thousand_contexts_use_libcrypto_at_once) {
    static berth_context *contexts[1000];
    for (int i = 0; i < repeats(1000); i++) {
        contexts[i] = context_with("lifetime/digest.so");
        assert_int_equal(call(contexts[i], "digest"), 0xba);
    }
    assert_true(count_mappings("libcrypto") >= repeats(1000));
    pthread_key_t key;
    assert_int_equal(pthread_key_create(&key, NULL), 0);
    assert_in_range(key, 0, 10);
    open_gate_and_join(visit_and_linger(contexts[repeats(1000) - 1], "digest"));
    for (int i = 0; i < repeats(1000); i++) {
        assert_int_equal(call(contexts[i], "digest"), 0xba);
        unload_and_close(contexts[i]);
    }
    close_runtime(NULL);
    assert_int_equal(count_mappings("libcrypto"), 0);
}

struct instance {
    berth_context *context;
    const void *code;
    const LADSPA_Descriptor *first;
};

static struct instance load_plugins(const char *file) {
    struct instance instance = {.context = named_context(NULL, NULL)};
    assert_ok(berth_context_load(instance.context, file));
    instance.code = address_of(instance.context, "ladspa_descriptor");
    instance.first = ((LADSPA_Descriptor_Function)instance.code)(0);
    assert_non_null(instance.first);
    return instance;
}

static void assert_separate_twins(const struct instance *a, const struct instance *b) {
    assert_ptr_not_equal(a->code, b->code);
    assert_ptr_not_equal(a->first, b->first);
    assert_string_equal(a->first->Label, b->first->Label);
}

TEST(every_ladspa_plugin_loads_three_times_at_once_and_goes) {
    glob_t files;
    assert_int_equal(glob("/usr/lib/ladspa/*.so", 0, NULL, &files), 0);
    assert_true(files.gl_pathc > 100);
    size_t count = 3 * files.gl_pathc;
    struct instance *instances = calloc(count, sizeof *instances);
    for (size_t i = 0; i < count; i++)
        instances[i] = load_plugins(files.gl_pathv[i / 3]);
    assert_true((size_t)(count_mappings("/ladspa/") + count_mappings("memfd:")) >= count);
    for (size_t i = 0; i < count; i++)
        assert_separate_twins(&instances[i], &instances[i - i % 3 + (i + 1) % 3]);
    for (size_t i = 0; i < count; i++) {
        unload_and_close(instances[i].context);
        assert_false(is_in_a_module(instances[i].code));
    }
    close_runtime(NULL);
    assert_int_equal(count_mappings("/ladspa/") + count_mappings("memfd:"), 0);
    free(instances);
    globfree(&files);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(ten_thousand_cycles_of_c_leave_nothing),
        PROBED_TEST(a_thousand_cycles_of_cxx_leave_nothing),
        PROBED_TEST(cycles_without_the_cache_leave_nothing),
        PROBED_TEST(cycles_with_threads_leave_no_heap),
        PROBED_TEST(a_thousand_contexts_use_libcrypto_at_once),
        PROBED_TEST(every_ladspa_plugin_loads_three_times_at_once_and_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
