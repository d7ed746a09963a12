/* What the runtimes of C++, Fortran, Rust and OpenMP do to an unload. */
#include "lifetime.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define CXX "lifetime/cxx.so"
#define FORTRAN "lifetime/solver.so"
#define RUST "lifetime/rust.so"

static void assert_private_and_fresh(const char *fixture_name) {
    for (int round = 0; round < 2; round++) {
        berth_context *contexts[] = {context_with(fixture_name), context_with(fixture_name)};
        const void *code = address_of(contexts[round], "next");
        assert_int_equal(call(contexts[0], "next"), 1);
        assert_int_equal(call(contexts[1], "next"), 1);
        unload_and_close(contexts[round]);
        assert_false(is_in_a_module(code));
        assert_true(call(contexts[1 - round], "next") > 1);
        unload_and_close(contexts[1 - round]);
    }
}

TEST(state_is_private_and_fresh_in_every_language) {
    assert_private_and_fresh(CXX);
    assert_private_and_fresh(FORTRAN);
    assert_private_and_fresh(RUST);
}

static void assert_thread_locals_are_destroyed(const char *fixture_name) {
    for (int round = 0; round < 2; round++) {
        berth_context *context = context_with(fixture_name);
        assert_int_equal(call(context, "use_thread_local"), 0);
        assert_int_equal(call(context, "use_thread_local"), 1);
        pthread_t thread = visit_and_linger(context, "use_thread_local");
        assert_held(context, "which has a thread-local destructor pending");
        assert_notes("");
        open_gate_and_join(thread);
        assert_notes("~thread_local");
        unload_and_close(context);
        assert_notes("~thread_local");
    }
}

static void assert_thread_holds(const char *fixture_name) {
    berth_context *context = context_with(fixture_name);
    assert_int_equal(call(context, "start_thread"), 0);
    await_arrival();
    assert_held(context, ", started at ");
    assert_error(fixture_name);
    open_gate();
    unload_and_close(context);
}

TEST(thread_local_destructors_run_or_hold) {
    assert_thread_locals_are_destroyed(CXX);
    assert_thread_locals_are_destroyed(RUST);
}

TEST(a_runtimes_threads_hold) {
    assert_thread_holds(CXX);
    assert_thread_holds(RUST);
}

static void share_libstdcxx(void) {
    char name[] = "/tmp/berth-test-XXXXXX";
    FILE *file = fdopen(mkstemp(name), "w");
    fputs("[search]\nshare = libstdc++.so.*\n", file);
    fclose(file);
    reopen_runtime((berth_runtime_options){.config_file = name});
    remove(name);
    assert_thread_holds(CXX);
    assert_thread_locals_are_destroyed(CXX);
    assert_private_and_fresh(CXX);
}

TEST(the_same_holds_with_a_shared_libstdcxx) {
    assert_int_equal(in_child(share_libstdcxx), 0);
}

TEST(static_objects_outlast_the_run_until_the_unload) {
    berth_context *context = named_context(NULL, NULL);
    int code = -1;
    assert_ok(berth_context_run(context, fixture(CXX), NULL, NULL, &code));
    assert_int_equal(code, 0);
    assert_int_equal(call(context, "use_static"), 1);
    unload_and_close(context);
    assert_notes("~thread_local ~static");
}

TEST(exceptions_and_panics_work_inside) {
    berth_context *context = context_with(CXX);
    assert_ok(berth_context_load(context, fixture(RUST)));
    assert_int_equal(call(context, "use_library"), 3);
    assert_int_equal(call(context, "use_async"), 0);
    assert_int_equal(call(context, "catch_panic"), 1);
    unload_and_close(context);
}

static void assert_exits_with(const char *fixture_name, const char *function, int expected) {
    for (int round = 0; round < 2; round++) {
        berth_context *context = context_with(fixture_name);
        berth_handle handle = handle_for(context, function);
        int code = -1;
        assert_status(berth_handle_call(handle, invoke, NULL, &code), BERTH_EXITED);
        assert_int_equal(code, expected);
        berth_handle_close(handle);
        unload_and_close(context);
    }
}

TEST(an_uncaught_exception_goes_to_the_contexts_terminate_handler) {
    assert_exits_with(CXX, "throw_out", 77);
}

TEST(stop_and_its_kin_come_back_from_a_guarded_call) {
    assert_exits_with(FORTRAN, "give_up", 7);
    assert_exits_with(FORTRAN, "fail", 8);
    assert_exits_with(FORTRAN, "misread", 2);
    assert_exits_with(RUST, "give_up", 7);
}

TEST(a_solver_can_be_called_again_after_stop) {
    berth_context *context = context_with(FORTRAN);
    berth_handle handle = handle_for(context, "give_up");
    for (int round = 1; round <= 3; round++) {
        assert_status(berth_handle_call(handle, invoke, NULL, NULL), BERTH_EXITED);
        assert_int_equal(call(context, "next"), round);
    }
    berth_handle_close(handle);
    unload_and_close(context);
}

TEST(libgfortrans_signal_handlers_are_undone) {
    struct sigaction before;
    struct sigaction after;
    sigaction(SIGSEGV, NULL, &before);
    assert_int_equal(run_and_unload(FORTRAN, NULL), 9);
    sigaction(SIGSEGV, NULL, &after);
    assert_true(after.sa_handler == before.sa_handler);
}

TEST(rust_loads_more_often_than_there_are_keys) {
    for (int round = 0; round < 1100; round++) {
        berth_context *context = context_with(RUST);
        assert_int_equal(call(context, "use_thread_local"), 0);
        unload_and_close(context);
    }
}

TEST(openmp_survives_500_cycles) {
    setenv("OMP_WAIT_POLICY", "passive", 1);
    for (int round = 0; round < 500; round++)
        assert_int_equal(run_and_unload("lifetime/openmp.so", NULL), 0);
}

TEST(getopt_starts_over_for_each_run) {
    assert_int_equal(run_and_unload("lifetime/programs.so", "-v"), 1);
    assert_int_equal(run_and_unload("lifetime/programs.so", "-vv"), 2);
}

TEST(too_much_static_tls_is_explained) {
    berth_context *context = named_context(NULL, NULL);
    assert_status(berth_context_load(context, fixture("lifetime/static_tls.so")), BERTH_BAD_MODULE);
    assert_error("static_tls.so");
    assert_error("65536 bytes");
    assert_error("-ftls-model=global-dynamic");
    assert_error("optional_static_tls");
    unload_and_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(state_is_private_and_fresh_in_every_language),
        PROBED_TEST(thread_local_destructors_run_or_hold),
        PROBED_TEST(a_runtimes_threads_hold),
        PROBED_TEST(the_same_holds_with_a_shared_libstdcxx),
        PROBED_TEST(static_objects_outlast_the_run_until_the_unload),
        PROBED_TEST(exceptions_and_panics_work_inside),
        PROBED_TEST(an_uncaught_exception_goes_to_the_contexts_terminate_handler),
        PROBED_TEST(stop_and_its_kin_come_back_from_a_guarded_call),
        PROBED_TEST(a_solver_can_be_called_again_after_stop),
        PROBED_TEST(libgfortrans_signal_handlers_are_undone),
        PROBED_TEST(rust_loads_more_often_than_there_are_keys),
        PROBED_TEST(openmp_survives_500_cycles),
        PROBED_TEST(getopt_starts_over_for_each_run),
        PROBED_TEST(too_much_static_tls_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
