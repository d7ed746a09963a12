/* Making and finding contexts, and loading into them. */
#include "lifetime.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define COUNTER "contexts/counter.so"

int version(void);

TEST(each_context_has_its_own_globals) {
    berth_context *first = context_with(COUNTER);
    berth_context *second = context_with(COUNTER);
    assert_int_equal(call(first, "next"), 1);
    assert_int_equal(call(first, "next"), 2);
    assert_int_equal(call(second, "next"), 1);
    unload_and_close(first);
    assert_int_equal(call(second, "next"), 2);
    unload_and_close(second);
}

TEST(the_hosts_dlopen_gets_an_instance_of_its_own) {
    berth_context *context = context_with(COUNTER);
    assert_int_equal(call(context, "next"), 1);
    void *library = dlopen(fixture(COUNTER), RTLD_NOW | RTLD_GLOBAL);
    assert_int_equal(invoke(dlsym(library, "next"), NULL), 1);
    berth_context *later = context_with(COUNTER);
    assert_int_equal(call(later, "next"), 1);
    unload_and_close(context);
    unload_and_close(later);
    assert_int_equal(invoke(dlsym(library, "next"), NULL), 2);
    dlclose(library);
}

TEST(a_name_is_taken_until_the_unload_is_requested) {
    berth_context *context = named_context("solver", COUNTER);
    berth_context *other = NULL;
    assert_status(berth_context_open(runtime, "solver", &other), BERTH_EXISTS);
    assert_null(other);
    berth_handle handle = handle_for(context, "next");
    assert_held(context, "context \"solver\" is still held");
    assert_status(berth_context_find(runtime, "solver", &other), BERTH_NOT_FOUND);
    other = named_context("solver", NULL);
    assert_int_not_equal(berth_context_id(other), berth_context_id(context));
    berth_handle_close(handle);
    unload_and_close(context);
    assert_ok(berth_context_find(runtime, "solver", &context));
    berth_context_close(context);
    unload_and_close(other);
}

TEST(a_found_reference_is_weak_and_requests_nothing) {
    berth_context *context = named_context("solver", COUNTER);
    berth_context *found = NULL;
    assert_ok(berth_context_find(runtime, "solver", &found));
    berth_context_close(found);
    assert_int_equal(berth_context_state(context), BERTH_STATE_OPEN);
    assert_ok(berth_context_find_address(runtime, address_of(context, "count"), &found));
    assert_int_equal(berth_context_id(found), berth_context_id(context));
    berth_context_close(context);
    assert_int_equal(berth_context_state(found), BERTH_STATE_GONE);
    assert_string_equal(berth_context_name(found), "solver");
    berth_context_close(found);
    assert_status(berth_context_find_address(runtime, &runtime, &found), BERTH_NOT_FOUND);
}

static void note_module(const berth_module_info *module, void *unused) {
    (void)unused;
    if (module->sharing == BERTH_MODULE_PRIVATE)
        note(basename(module->path));
}

static void note_context(berth_context *context, void *unused) {
    note(berth_context_name(context) ? berth_context_name(context) : "anonymous");
    note(berth_context_state(context) == BERTH_STATE_OPEN ? "open" : "unloading");
    berth_context_modules(context, note_module, unused);
}

TEST(contexts_are_listed_with_their_state_and_modules) {
    berth_context *held = named_context("held", COUNTER);
    berth_context *gone = named_context("gone", COUNTER);
    berth_context *open = context_with("lifetime/needs_version.so");
    berth_handle handle = handle_for(held, "next");
    assert_held(held, "handle");
    assert_ok(berth_context_unload(gone, 0));
    assert_ok(berth_runtime_contexts(runtime, note_context, NULL));
    assert_notes("held unloading counter.so anonymous open needs_version.so libversion.so");
    berth_handle_close(handle);
    unload_and_close(held);
    unload_and_close(gone);
    unload_and_close(open);
}

static berth_context *with_version_from(const char *folder) {
    berth_context *context = named_context(NULL, NULL);
    assert_ok(berth_context_add_path(context, fixture(folder)));
    assert_ok(berth_context_load(context, fixture("lifetime/needs_version.so")));
    return context;
}

TEST(two_versions_of_a_soname_live_beside_the_hosts_third) {
    berth_context *first = with_version_from("lifetime/v1");
    berth_context *second = with_version_from("lifetime/v2");
    assert_int_equal(call(first, "version_seen"), 1);
    assert_int_equal(call(second, "version_seen"), 2);
    assert_int_equal(version(), 3);
    unload_and_close(first);
    assert_int_equal(call(second, "version_seen"), 2);
    unload_and_close(second);
}

TEST(a_search_path_serves_its_own_context_only) {
    berth_context *with = named_context(NULL, NULL);
    berth_context *without = named_context(NULL, NULL);
    assert_ok(berth_context_add_path(with, fixture("contexts")));
    assert_ok(berth_context_load(with, "counter"));
    assert_status(berth_context_load(without, "counter"), BERTH_NOT_FOUND);
    assert_int_equal(call(with, "next"), 1);
    unload_and_close(with);
    unload_and_close(without);
}

TEST(bytes_are_copied_and_their_name_is_taken) {
    static char bytes[1 << 20];
    FILE *file = fopen(fixture(COUNTER), "re");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    berth_context *context = named_context(NULL, NULL);
    assert_ok(berth_context_load_bytes(context, "mine", bytes, size));
    assert_status(berth_context_load_bytes(context, "mine", bytes, size), BERTH_EXISTS);
    memset(bytes, 0, size);
    assert_int_equal(call(context, "next"), 1);
    assert_status(berth_context_load_bytes(context, "zeros", bytes, size), BERTH_BAD_MODULE);
    unload_and_close(context);
}

TEST(a_second_load_is_refused_and_changes_nothing) {
    berth_context *context = context_with(COUNTER);
    assert_ok(berth_context_add_path(context, fixture("contexts")));
    assert_int_equal(call(context, "next"), 1);
    assert_status(berth_context_load(context, fixture(COUNTER)), BERTH_EXISTS);
    assert_status(berth_context_load(context, fixture("lifetime/../" COUNTER)), BERTH_EXISTS);
    assert_status(berth_context_load(context, "counter"), BERTH_EXISTS);
    assert_int_equal(call(context, "next"), 2);
    berth_context_modules(context, note_module, NULL);
    assert_notes("counter.so");
    unload_and_close(context);
}

TEST(a_failed_load_changes_nothing) {
    berth_context *context = context_with(COUNTER);
    assert_int_not_equal(berth_context_load(context, fixture("lifetime/undefined.so")), BERTH_OK);
    assert_error("defined_nowhere");
    berth_context_modules(context, note_module, NULL);
    assert_notes("counter.so");
    assert_true(count_mappings("counter.so") > 0);
    assert_int_equal(count_mappings("undefined.so"), 0);
    unload_and_close(context);
}

TEST(a_constructors_exit_fails_the_load_and_leaves_the_module_nameless) {
    berth_context *context = named_context(NULL, NULL);
    berth_handle handle = 0;
    assert_status(berth_context_load(context, fixture("lifetime/failing_constructor.so")),
                  BERTH_EXITED);
    assert_error("exit(9)");
    assert_status(berth_context_symbol(context, NULL, "unreachable", &handle), BERTH_NOT_FOUND);
    berth_context_modules(context, note_module, NULL);
    assert_notes("libprovider.so");
    unload_and_close(context);
    assert_notes("~provider atexit");
}

TEST(a_symbol_is_looked_up_in_the_named_module_alone) {
    berth_context *context = context_with("lifetime/needs_version.so");
    berth_handle handle = 0;
    assert_status(berth_context_symbol(context, "needs_version.so", "version", &handle),
                  BERTH_NOT_FOUND);
    assert_status(berth_context_symbol(context, "absent.so", "version", &handle), BERTH_NOT_FOUND);
    assert_status(berth_context_symbol(context, NULL, "malloc", &handle), BERTH_NOT_FOUND);
    assert_int_equal(handle, 0);
    assert_ok(berth_context_symbol(context, "libversion.so", "version", &handle));
    berth_handle_close(handle);
    unload_and_close(context);
}

static void assert_closed(berth_context *context, const char *word) {
    berth_handle handle = 0;
    assert_status(berth_context_load(context, fixture("lifetime/objects.so")), BERTH_CLOSED);
    assert_status(berth_context_add_path(context, "/"), BERTH_CLOSED);
    assert_status(berth_context_resource(context, &handle, NULL, &handle), BERTH_CLOSED);
    assert_status(berth_context_symbol(context, NULL, "next", &handle), BERTH_CLOSED);
    assert_error(word);
}

TEST(a_request_closes_the_context_to_loads_and_handles) {
    berth_context *context = context_with(COUNTER);
    berth_handle handle = handle_for(context, "next");
    assert_held(context, "handle \"next\"");
    assert_closed(context, "is unloading");
    berth_handle_close(handle);
    assert_ok(berth_context_unload(context, 0));
    assert_closed(context, "is gone");
    unload_and_close(context);
}

TEST(a_held_context_outlives_its_runtime) {
    berth_context *context = context_with(COUNTER);
    berth_handle handle = handle_for(context, "next");
    int result = 0;
    close_runtime(NULL);
    assert_int_equal(berth_context_state(context), BERTH_STATE_UNLOADING);
    assert_ok(berth_handle_call(handle, invoke, NULL, &result));
    assert_int_equal(result, 1);
    berth_handle_close(handle);
    unload_and_close(context);
}

TEST(null_arguments_are_refused) {
    berth_context *context = context_with(COUNTER);
    berth_context *other = NULL;
    berth_handle handle = 0;
    assert_status(berth_context_open(NULL, NULL, &other), BERTH_INVALID);
    assert_status(berth_context_find(runtime, NULL, &other), BERTH_INVALID);
    assert_status(berth_context_load(NULL, "counter"), BERTH_INVALID);
    assert_status(berth_context_load(context, NULL), BERTH_INVALID);
    assert_status(berth_context_load_bytes(context, "name", NULL, 0), BERTH_INVALID);
    assert_status(berth_context_add_path(context, ""), BERTH_INVALID);
    assert_status(berth_context_symbol(context, NULL, NULL, &handle), BERTH_INVALID);
    assert_status(berth_context_resource(context, NULL, NULL, &handle), BERTH_INVALID);
    assert_status(berth_context_import(context, NULL, "counter.so"), BERTH_INVALID);
    assert_status(berth_context_holders(context, NULL, NULL), BERTH_INVALID);
    assert_status(berth_context_unload(NULL, 0), BERTH_INVALID);
    berth_context_close(NULL);
    unload_and_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(each_context_has_its_own_globals),
        PROBED_TEST(the_hosts_dlopen_gets_an_instance_of_its_own),
        PROBED_TEST(a_name_is_taken_until_the_unload_is_requested),
        PROBED_TEST(a_found_reference_is_weak_and_requests_nothing),
        PROBED_TEST(contexts_are_listed_with_their_state_and_modules),
        PROBED_TEST(two_versions_of_a_soname_live_beside_the_hosts_third),
        PROBED_TEST(a_search_path_serves_its_own_context_only),
        PROBED_TEST(bytes_are_copied_and_their_name_is_taken),
        PROBED_TEST(a_second_load_is_refused_and_changes_nothing),
        PROBED_TEST(a_failed_load_changes_nothing),
        PROBED_TEST(a_constructors_exit_fails_the_load_and_leaves_the_module_nameless),
        PROBED_TEST(a_symbol_is_looked_up_in_the_named_module_alone),
        PROBED_TEST(a_request_closes_the_context_to_loads_and_handles),
        PROBED_TEST(a_held_context_outlives_its_runtime),
        PROBED_TEST(null_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
