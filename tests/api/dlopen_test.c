/* dlopen and its kin, as code in a context has them. */
#include "../fixtures/lifetime/opener.h"
#include "lifetime.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const struct dl_functions *open_opener(berth_context **context) {
    *context = context_with("lifetime/opener.so");
    assert_ok(berth_context_add_path(*context, fixture("contexts")));
    return address_of(*context, "dl");
}

/* A null handle would pass for RTLD_DEFAULT, which finds much the same. */
static void *must_open(const struct dl_functions *dl, const char *name, int flags) {
    void *handle = dl->open(name, flags);
    assert_non_null(handle);
    return handle;
}

TEST(dlopen_goes_through_the_loaders_and_stays_in_the_context) {
    berth_context *first = NULL;
    berth_context *second = NULL;
    const struct dl_functions *dl = open_opener(&first);
    const struct dl_functions *other = open_opener(&second);
    void *next = dl->symbol(must_open(dl, "counter.so", RTLD_NOW), "next");
    assert_null(dl->error());
    assert_int_equal(invoke(next, NULL), 1);
    assert_int_equal(call(first, "next"), 2);
    assert_null(other->open("counter.so", RTLD_NOW | RTLD_NOLOAD));
    assert_int_equal(invoke(other->symbol(other->open("counter.so", RTLD_LAZY), "next"), NULL), 1);
    assert_null(dlopen(fixture("contexts/counter.so"), RTLD_NOW | RTLD_NOLOAD));
    unload_and_close(first);
    assert_false(is_in_a_module(next));
    unload_and_close(second);
}

TEST(rtld_nodelete_keeps_the_module_until_the_unload) {
    berth_context *context = NULL;
    const struct dl_functions *dl = open_opener(&context);
    void *library = must_open(dl, fixture("lifetime/libprovider.so"), RTLD_NOW | RTLD_NODELETE);
    assert_int_equal(dl->close(library), 0);
    assert_ptr_equal(dl->open("libprovider.so", RTLD_NOW), library);
    assert_notes("");
    unload_and_close(context);
    assert_notes("~provider");
}

TEST(rtld_global_reaches_its_own_context_only) {
    berth_context *first = NULL;
    berth_context *second = NULL;
    const struct dl_functions *dl = open_opener(&first);
    const struct dl_functions *other = open_opener(&second);
    assert_non_null(dl->open("counter.so", RTLD_NOW));
    assert_null(dl->symbol(RTLD_DEFAULT, "next"));
    assert_non_null(dl->open("counter.so", RTLD_NOW | RTLD_GLOBAL));
    assert_ptr_equal(dl->symbol(RTLD_DEFAULT, "next"), address_of(first, "next"));
    assert_ptr_equal(dl->symbol(must_open(dl, NULL, RTLD_NOW), "next"), address_of(first, "next"));
    assert_null(other->symbol(RTLD_DEFAULT, "next"));
    assert_null(dlsym(RTLD_DEFAULT, "next"));
    unload_and_close(first);
    unload_and_close(second);
}

TEST(dlsym_finds_dependencies_and_libc) {
    berth_context *context = NULL;
    const struct dl_functions *dl = open_opener(&context);
    void *library = must_open(dl, fixture("lifetime/importer.so"), RTLD_NOW);
    assert_ptr_equal(dl->symbol(library, "next_ticket"), address_of(context, "next_ticket"));
    assert_ptr_equal(dl->symbol(library, "malloc"), (void *)malloc);
    assert_ptr_equal(dl->symbol(RTLD_NEXT, "malloc"), (void *)malloc);
    assert_ptr_equal(dl->versioned(RTLD_DEFAULT, "getenv",
                                   is_processor("x86_64") ? "GLIBC_2.2.5" : "GLIBC_2.17"),
                     (void *)getenv);
    assert_non_null(dl->symbol(must_open(dl, "libm.so.6", RTLD_NOW), "cos"));
    assert_null(dl->error());
    assert_null(dl->symbol(RTLD_NEXT, "dl"));
    unload_and_close(context);
}

static int exit_with_3(void *function, void *unused) {
    (void)unused;
    ((void (*)(int))function)(3);
    return 0;
}

TEST(dlsym_gives_no_way_past_the_hooks) {
    berth_context *context = NULL;
    const struct dl_functions *dl = open_opener(&context);
    void *const handles[] = {RTLD_DEFAULT, RTLD_NEXT, must_open(dl, "libc.so.6", RTLD_NOW)};
    for (int i = 0; i < 3; i++) {
        berth_handle handle = 0;
        assert_ok(berth_context_resource(context, dl->symbol(handles[i], "exit"), NULL, &handle));
        assert_status(berth_handle_call(handle, exit_with_3, NULL, NULL), BERTH_EXITED);
        berth_handle_close(handle);
    }
    unload_and_close(context);
}

TEST(dlerror_tells_once_what_failed) {
    berth_context *context = NULL;
    const struct dl_functions *dl = open_opener(&context);
    assert_null(dl->open("libabsent.so", RTLD_NOW));
    assert_contains(dl->error(), "libabsent.so, needed by ");
    assert_null(dl->error());
    assert_null(dl->symbol(RTLD_DEFAULT, "absent"));
    assert_contains(dl->error(), "undefined symbol: absent");
    assert_null(dl->error());
    assert_null(dl->open(fixture("lifetime/undefined.so"), RTLD_NOW));
    assert_non_null(dl->open(fixture("lifetime/undefined.so"), RTLD_LAZY));
    assert_null(dl->error());
    unload_and_close(context);
}

TEST(a_new_namespace_is_refused) {
    berth_context *context = NULL;
    const struct dl_functions *dl = open_opener(&context);
    assert_null(dl->open_in(LM_ID_NEWLM, "counter.so", RTLD_NOW));
    assert_contains(dl->error(), "would outlive the context");
    assert_ptr_equal(dl->open_in(LM_ID_BASE, "counter.so", RTLD_NOW),
                     must_open(dl, "counter.so", RTLD_NOW));
    unload_and_close(context);
}

TEST(a_module_finds_its_own_file_and_cannot_pin_itself) {
    berth_context *context = NULL;
    const struct dl_functions *dl = open_opener(&context);
    char origin[PATH_MAX];
    Dl_info info;
    assert_true(dladdr(dl, &info));
    void *self = must_open(dl, info.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    assert_ptr_equal(dl->symbol(self, "dl"), dl);
    assert_int_equal(dl->info(self, RTLD_DI_ORIGIN, origin), 0);
    assert_string_equal(origin, fixture("lifetime"));
    unload_and_close(context);
}

TEST(a_handle_works_in_the_context_that_it_is_passed_to) {
    berth_context *first = NULL;
    berth_context *second = NULL;
    const struct dl_functions *dl = open_opener(&first);
    const struct dl_functions *other = open_opener(&second);
    assert_non_null(dl->open(fixture("lifetime/importer.so"), RTLD_NOW));
    void *dependency = dl->open("libprovider.so", RTLD_NOW);
    assert_ptr_equal(other->symbol(dependency, "next_ticket"), address_of(first, "next_ticket"));
    assert_int_equal(other->close(dl->open("counter.so", RTLD_NOW)), 0);
    assert_null(dl->open("counter.so", RTLD_NOW | RTLD_NOLOAD));
    unload_and_close(first);
    unload_and_close(second);
}

TEST(an_unloading_context_opens_only_what_it_has) {
    berth_context *context = NULL;
    const struct dl_functions *dl = open_opener(&context);
    berth_handle handle = handle_for(context, "dl");
    assert_held(context, "handle");
    assert_non_null(dl->open("opener.so", RTLD_NOW));
    assert_null(dl->open("counter.so", RTLD_NOW));
    assert_contains(dl->error(), "the context is unloading");
    berth_handle_close(handle);
    unload_and_close(context);
}

static berth_context *crossed;

static void *load_crossing(void *path) {
    return (void *)(intptr_t)berth_context_load(crossed, path);
}

TEST(constructors_on_two_threads_may_open_each_others_module) {
    const char *paths[] = {fixture("lifetime/crossing.so"), fixture("lifetime/crossing_twin.so")};
    pthread_t threads[2];
    crossed = named_context(NULL, NULL);
    for (int i = 0; i < 2; i++) {
        setenv("BERTH_TEST_OTHER", paths[1 - i], 1);
        assert_int_equal(pthread_create(&threads[i], NULL, load_crossing, (void *)paths[i]), 0);
        await_arrival();
    }
    open_gate();
    open_gate();
    for (int i = 0; i < 2; i++) {
        void *status = NULL;
        pthread_join(threads[i], &status);
        assert_null(status);
    }
    assert_notes("opened opened");
    unload_and_close(crossed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(dlopen_goes_through_the_loaders_and_stays_in_the_context),
        PROBED_TEST(rtld_nodelete_keeps_the_module_until_the_unload),
        PROBED_TEST(rtld_global_reaches_its_own_context_only),
        PROBED_TEST(dlsym_finds_dependencies_and_libc),
        PROBED_TEST(dlsym_gives_no_way_past_the_hooks),
        PROBED_TEST(dlerror_tells_once_what_failed),
        PROBED_TEST(a_new_namespace_is_refused),
        PROBED_TEST(a_module_finds_its_own_file_and_cannot_pin_itself),
        PROBED_TEST(a_handle_works_in_the_context_that_it_is_passed_to),
        PROBED_TEST(an_unloading_context_opens_only_what_it_has),
        PROBED_TEST(constructors_on_two_threads_may_open_each_others_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
