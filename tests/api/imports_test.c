/* One context's module serving others. */
#include "lifetime.h"

#define PROVIDER "lifetime/libprovider.so"

static berth_context *importing_from(berth_context *provider, const char *name) {
    berth_context *context = named_context(name, NULL);
    assert_ok(berth_context_import(context, provider, "libprovider.so"));
    assert_ok(berth_context_load(context, fixture("lifetime/importer.so")));
    return context;
}

TEST(importers_share_one_instance) {
    berth_context *provider = context_with(PROVIDER);
    berth_context *first = importing_from(provider, NULL);
    berth_context *second = importing_from(first, NULL);
    assert_int_equal(call(first, "take_ticket"), 1);
    assert_int_equal(call(second, "take_ticket"), 2);
    assert_int_equal(call(provider, "next_ticket"), 3);
    assert_ptr_equal(address_of(second, "next_ticket"), address_of(provider, "next_ticket"));
    unload_and_close(second);
    unload_and_close(first);
    assert_notes("~importer ~importer");
    unload_and_close(provider);
    assert_notes("~provider");
}

TEST(the_provider_goes_with_its_last_importer) {
    berth_context *provider = context_with(PROVIDER);
    berth_context *importer = importing_from(provider, "user");
    assert_held(provider, "context \"user\" (open), which imports a module from it");
    assert_int_equal(call(importer, "take_ticket"), 1);
    unload_and_close(importer);
    assert_notes("~importer ~provider");
    assert_int_equal(berth_context_state(provider), BERTH_STATE_GONE);
    berth_context_close(provider);
}

TEST(holders_are_listed_with_the_chain_to_their_root) {
    berth_context *provider = named_context("base", PROVIDER);
    berth_context *middle = importing_from(provider, "middle");
    berth_context *top = importing_from(middle, "top");
    berth_handle handle = handle_for(top, "take_ticket");
    assert_ok(berth_handle_set_label(handle, "the till"));
    berth_context_close(top);
    assert_string_equal(holders_of(provider),
                        "context \"middle\" (open), which imports a module from it\n"
                        "  context \"top\" (unloading), which imports a module from it\n"
                        "    handle \"the till\"\n");
    berth_context_close(middle);
    berth_handle_close(handle);
    unload_and_close(provider);
    assert_notes("~importer ~importer ~provider");
}

TEST(a_cycle_is_refused) {
    berth_context *first = context_with(PROVIDER);
    berth_context *second = importing_from(first, NULL);
    berth_context *third = context_with("contexts/counter.so");
    assert_ok(berth_context_import(third, second, "importer.so"));
    assert_status(berth_context_import(first, first, "libprovider.so"), BERTH_CYCLE);
    assert_status(berth_context_import(first, second, "importer.so"), BERTH_CYCLE);
    assert_status(berth_context_import(first, third, "counter.so"), BERTH_CYCLE);
    assert_string_equal(holders_of(third), "");
    unload_and_close(third);
    unload_and_close(second);
    unload_and_close(first);
}

TEST(a_refused_import_holds_nothing) {
    berth_context *provider = context_with(PROVIDER);
    berth_context *context = context_with(PROVIDER);
    assert_status(berth_context_import(context, provider, "libprovider.so"), BERTH_EXISTS);
    assert_error("already has a module libprovider.so");
    assert_status(berth_context_import(context, provider, "absent.so"), BERTH_NOT_FOUND);
    assert_ok(berth_context_unload(provider, 0));
    assert_status(berth_context_import(context, provider, "libprovider.so"), BERTH_CLOSED);
    berth_context_close(provider);
    unload_and_close(context);
}

TEST(a_thread_that_the_provider_starts_for_an_importer_holds_the_importer) {
    berth_context *provider = context_with(PROVIDER);
    berth_context *importer = importing_from(provider, NULL);
    assert_int_equal(call(importer, "start_through_provider"), 0);
    await_arrival();
    assert_held(importer, "started at importers_work");
    open_gate();
    unload_and_close(importer);
    unload_and_close(provider);
}

TEST(a_handler_that_the_provider_registers_for_an_importer_goes_with_the_importer) {
    berth_context *provider = context_with(PROVIDER);
    berth_context *importer = importing_from(provider, NULL);
    assert_int_equal(call(importer, "register_through_provider"), 0);
    unload_and_close(importer);
    assert_notes("handler ~importer");
    unload_and_close(provider);
}

TEST(a_plugin_holds_its_parent_which_cannot_take_its_service) {
    berth_context *parent = context_with("lifetime/parent.so");
    berth_context *child = NULL;
    *(const char **)address_of(parent, "plugin") = fixture("lifetime/parent.so");
    assert_int_equal(call(parent, "host_plugin"), 0);
    assert_contains(holders_of(parent), "context \"child\" (open), which was opened by its code");
    assert_false(call(parent, "takes_offer"));
    assert_error("cycle");
    assert_ok(berth_context_find(runtime, "child", &child));
    unload_and_close(parent);
    assert_int_equal(berth_context_state(child), BERTH_STATE_GONE);
    berth_context_close(child);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(importers_share_one_instance),
        PROBED_TEST(the_provider_goes_with_its_last_importer),
        PROBED_TEST(holders_are_listed_with_the_chain_to_their_root),
        PROBED_TEST(a_cycle_is_refused),
        PROBED_TEST(a_refused_import_holds_nothing),
        PROBED_TEST(a_thread_that_the_provider_starts_for_an_importer_holds_the_importer),
        PROBED_TEST(a_handler_that_the_provider_registers_for_an_importer_goes_with_the_importer),
        PROBED_TEST(a_plugin_holds_its_parent_which_cannot_take_its_service),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
