/* A reset against what it stands for: unloading the context and repeating the host's loads. */
#include "support.h"

#include "../fixtures/reset/probe.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define COUNTER "cache/small.so"

enum {
    LIVES = 4
};

static FILE *transcript;

void record(const char *what, long value) {
    fprintf(transcript, "%s %ld\n", what, value);
}

static berth_context *by_reset(berth_context *context, const char *name) {
    (void)name;
    assert_ok(berth_context_reset(context));
    return context;
}

static berth_context *by_reload(berth_context *context, const char *name) {
    unload_and_close(context);
    return context_with(name);
}

static berth_context *by_doing_nothing(berth_context *context, const char *name) {
    (void)name;
    return context;
}

static char *live(const char *name, berth_context *(*renew)(berth_context *, const char *)) {
    char *text = NULL;
    size_t size = 0;
    transcript = open_memstream(&text, &size);
    berth_context *context = context_with(name);
    for (int life = 0; life < LIVES; life++) {
        for (int i = 0; i <= life % 2; i++)
            assert_int_equal(call(context, "probe"), 0);
        record("renewal", life);
        context = renew(context, name);
    }
    unload_and_close(context);
    fclose(transcript);
    return text;
}

static void assert_equivalent(const char *name) {
    char *reloaded = live(name, by_reload);
    char *reset = live(name, by_reset);
    char *untouched = live(name, by_doing_nothing);
    assert_string_equal(reset, reloaded);
    assert_string_not_equal(untouched, reloaded);
    free(reloaded);
    free(reset);
    free(untouched);
}

#define EQUIVALENCE_TEST(probe)                                                                    \
    TEST(reset_equals_reload_for_##probe) {                                                        \
        assert_equivalent("reset/" #probe ".so");                                                  \
    }

EQUIVALENCE_TEST(plain)
EQUIVALENCE_TEST(sqlite)
EQUIVALENCE_TEST(zlib)
EQUIVALENCE_TEST(cxx)
EQUIVALENCE_TEST(fortran)
EQUIVALENCE_TEST(tls)
EQUIVALENCE_TEST(resolver)
EQUIVALENCE_TEST(protector)

/* A mark on the mapping lasts only if the module is not mapped anew. */
TEST(later_resets_do_not_link_again) {
    berth_context *context = context_with(COUNTER);
    assert_ok(berth_context_reset(context));
    char *text = address_of(context, "text");
    char *last_of_page = (char *)((uintptr_t)text | 4095);
    *last_of_page = 1;
    for (int i = 0; i < repeats(1000); i++) {
        assert_int_equal(call(context, "next"), 1);
        assert_ok(berth_context_reset(context));
    }
    assert_ptr_equal(address_of(context, "text"), text);
    assert_int_equal(*last_of_page, 1);
    unload_and_close(context);
}

static pthread_barrier_t barrier;
static int (*volatile current_probe)(void);

static void *probe_in_each_life(void *unused) {
    for (int life = 0; life < LIVES; life++) {
        pthread_barrier_wait(&barrier);
        current_probe();
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

TEST(another_threads_thread_local_data_is_fresh_too) {
    char *text = NULL;
    size_t size = 0;
    pthread_t thread;
    transcript = open_memstream(&text, &size);
    berth_context *context = context_with("reset/tls.so");
    pthread_barrier_init(&barrier, NULL, 2);
    assert_int_equal(pthread_create(&thread, NULL, probe_in_each_life, NULL), 0);
    for (int life = 0; life < LIVES; life++) {
        current_probe = (int (*)(void))address_of(context, "probe");
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        assert_ok(berth_context_reset(context));
    }
    pthread_join(thread, NULL);
    fclose(transcript);
    assert_string_equal(text,
                        "data 3\nzeroed 0\ndata 3\nzeroed 0\ndata 3\nzeroed 0\ndata 3\nzeroed 0\n");
    free(text);
    unload_and_close(context);
}

TEST(a_handle_refuses_a_reset_and_nothing_changes) {
    berth_context *context = context_with(COUNTER);
    berth_handle handle = 0;
    assert_int_equal(call(context, "next"), 1);
    assert_ok(berth_context_symbol(context, NULL, "next", &handle));
    assert_status(berth_context_reset(context), BERTH_HELD);
    assert_error("handle \"next\"");
    assert_non_null(berth_handle_enter(handle));
    berth_handle_close(handle);
    assert_status(berth_context_reset(context), BERTH_HELD);
    assert_error("1 call in progress");
    assert_int_equal(call(context, "next"), 2);
    berth_handle_leave(handle);
    assert_ok(berth_context_reset(context));
    assert_int_equal(call(context, "next"), 1);
    unload_and_close(context);
}

TEST(an_importer_refuses_its_providers_reset_and_keeps_it_through_its_own) {
    berth_context *provider = context_with(COUNTER);
    berth_context *importer = context_with("reset/opener.so");
    assert_ok(berth_context_import(importer, provider, "small.so"));
    assert_int_equal(call(importer, "next"), 1);
    assert_ok(berth_context_reset(importer));
    assert_status(berth_context_reset(provider), BERTH_HELD);
    assert_error("imports a module from it");
    assert_int_equal(call(importer, "next"), 2);
    unload_and_close(importer);
    assert_ok(berth_context_reset(provider));
    assert_int_equal(call(provider, "next"), 1);
    unload_and_close(provider);
}

TEST(an_unloading_context_cannot_be_reset) {
    berth_context *context = context_with(COUNTER);
    assert_ok(berth_context_unload(context, 0));
    assert_status(berth_context_reset(context), BERTH_CLOSED);
    berth_context_close(context);
}

static berth_context *context_that_opened(const char *name) {
    berth_context *context = context_with("reset/opener.so");
    *(const char **)address_of(context, "path_to_open") = fixture(name);
    assert_true(call(context, "open_globally"));
    return context;
}

static void load_as_bytes(berth_context *context, const char *name) {
    struct stat status;
    int file = open(fixture(name), O_RDONLY);
    assert_int_equal(fstat(file, &status), 0);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    assert_ok(berth_context_load_bytes(context, "from bytes", bytes, (size_t)status.st_size));
    munmap(bytes, (size_t)status.st_size);
    close(file);
}

TEST(what_the_code_opened_goes) {
    berth_context *context = context_that_opened(COUNTER);
    berth_handle handle = 0;
    assert_int_equal(call(context, "next"), 1);
    assert_true(count_mappings("small.so") > 0);
    assert_ok(berth_context_reset(context));
    assert_status(berth_context_symbol(context, NULL, "next", &handle), BERTH_NOT_FOUND);
    assert_int_equal(count_mappings("small.so"), 0);
    unload_and_close(context);
}

TEST(later_loads_are_no_longer_bound_to_what_the_code_opened) {
    for (int as_bytes = 0; as_bytes < 2; as_bytes++) {
        berth_context *context = context_that_opened(COUNTER);
        if (as_bytes)
            load_as_bytes(context, "reset/follower.so");
        else
            assert_ok(berth_context_load(context, fixture("reset/follower.so")));
        assert_int_equal(call(context, "follow"), 1);
        for (int life = 0; life < LIVES; life++) {
            assert_ok(berth_context_reset(context));
            assert_int_equal(call(context, "follow"), -1);
            assert_int_equal(count_mappings("small.so"), 0);
        }
        unload_and_close(context);
    }
}

TEST(an_import_after_what_the_code_opened_stays) {
    berth_context *provider = context_with(COUNTER);
    berth_context *context = context_that_opened("reset/follower.so");
    assert_true(count_mappings("follower.so") > 0);
    assert_ok(berth_context_import(context, provider, "small.so"));
    assert_int_equal(call(context, "next"), 1);
    assert_ok(berth_context_reset(context));
    assert_int_equal(call(context, "next"), 2);
    assert_int_equal(count_mappings("follower.so"), 0);
    unload_and_close(context);
    unload_and_close(provider);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(reset_equals_reload_for_plain),
        RUNTIME_TEST(reset_equals_reload_for_sqlite),
        RUNTIME_TEST(reset_equals_reload_for_zlib),
        RUNTIME_TEST(reset_equals_reload_for_cxx),
        RUNTIME_TEST(reset_equals_reload_for_fortran),
        RUNTIME_TEST(reset_equals_reload_for_tls),
        RUNTIME_TEST(reset_equals_reload_for_resolver),
        RUNTIME_TEST(reset_equals_reload_for_protector),
        RUNTIME_TEST(later_resets_do_not_link_again),
        RUNTIME_TEST(another_threads_thread_local_data_is_fresh_too),
        RUNTIME_TEST(a_handle_refuses_a_reset_and_nothing_changes),
        RUNTIME_TEST(an_importer_refuses_its_providers_reset_and_keeps_it_through_its_own),
        RUNTIME_TEST(an_unloading_context_cannot_be_reset),
        RUNTIME_TEST(what_the_code_opened_goes),
        RUNTIME_TEST(later_loads_are_no_longer_bound_to_what_the_code_opened),
        RUNTIME_TEST(an_import_after_what_the_code_opened_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
