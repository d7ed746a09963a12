/* Contexts when the process exits or forks. */
#include "lifetime.h"

#include <stdlib.h>
#include <unistd.h>

#define PROGRAMS "lifetime/programs.so"

static berth_context *context;

TEST(a_runs_exit_handlers_run_when_it_ends) {
    context = named_context(NULL, NULL);
    const char *argv[] = {"program", "on_exit", NULL};
    assert_ok(berth_context_run(context, fixture(PROGRAMS), argv, NULL, NULL));
    assert_notes("on_exit2");
    unload_and_close(context);
    assert_notes("~programs");
}

static void exit_while_loaded(void) {
    context = context_with(PROGRAMS);
    call(context, "register_handler");
    berth_context *importer = named_context(NULL, NULL);
    berth_context *provider = context_with("lifetime/libprovider.so");
    assert_ok(berth_context_import(importer, provider, "libprovider.so"));
    assert_ok(berth_context_load(importer, fixture("lifetime/importer.so")));
    exit(4);
}

static void unload_from_an_early_handler(void) {
    note(berth_context_unload(context, -1) == BERTH_HELD ? berth_error() : "unmapped");
    berth_context_close(context);
    berth_runtime_close(runtime);
}

static void (*last_words)(void);

static void say_last_words(void) {
    if (last_words)
        last_words();
}

/* As a host's static object does, this comes after berth's own exit handler. */
__attribute__((constructor)) static void register_early(void) {
    atexit(say_last_words);
}

TEST(the_hosts_exit_finalizes_what_is_loaded_importers_first) {
    assert_int_equal(in_child(exit_while_loaded), 4);
    assert_notes("~importer ~provider on_exit4 ~programs");
}

static void exit_and_unload_late(void) {
    last_words = unload_from_an_early_handler;
    context = context_with(PROGRAMS);
    exit(6);
}

TEST(an_unload_during_the_exit_does_not_wait) {
    assert_int_equal(in_child(exit_and_unload_late), 6);
    assert_contains(take_notes(), "is still held by\n  the process's exit");
}

static void note_exit(const berth_event *event, void *unused) {
    (void)unused;
    note(event->exit_code == 5 ? "event5" : "event");
}

static void prepare_for_exit(void) {
    reopen_runtime((berth_runtime_options){.on_event = note_exit,
                                           .events = BERTH_EVENT_BIT(BERTH_EVENT_EXIT)});
    context = context_with(PROGRAMS);
    call(context, "register_handler");
}

static void exit_unguarded(void) {
    prepare_for_exit();
    invoke(address_of(context, "exit_now"), NULL);
}

static void exit_on_a_thread(void) {
    prepare_for_exit();
    call(context, "exit_on_a_thread");
}

TEST(exit_outside_a_guarded_call_tells_the_host_and_ends_the_process) {
    assert_int_equal(in_child(exit_unguarded), 5);
    assert_notes("on_exit5 event5 ~programs");
    assert_int_equal(in_child(exit_on_a_thread), 5);
    assert_notes("on_exit5 event5 ~programs");
}

static int exit_guarded(const char *function) {
    berth_handle handle = handle_for(context, function);
    int code = 0;
    note(berth_handle_call(handle, invoke, NULL, &code) == BERTH_EXITED ? "returned" : "ran-on");
    return code;
}

static int exit_guarded_now(void) {
    return exit_guarded("exit_now");
}

static void exit_in_teams(void) {
    prepare_for_exit();
    context = context_with("lifetime/openmp.so");
    callback = exit_guarded_now;
    assert_int_equal(call(context, "ask_host_in_a_team"), 5);
    exit_guarded("exit_in_a_team_of_one");
    exit_guarded("exit_in_a_team_of_two");
}

TEST(exit_does_not_jump_out_of_an_openmp_team) {
    assert_int_equal(in_child(exit_in_teams), 5);
    assert_notes("returned returned event5 on_exit5 ~programs");
}

TEST(exit_in_a_forked_child_is_the_real_one) {
    prepare_for_exit();
    assert_int_equal(call(context, "exit_in_a_child"), 5);
    assert_notes("on_exit5 ~programs");
    unload_and_close(context);
    assert_notes("on_exit0 ~programs");
}

static void unload_and_load_another(void) {
    unload_and_close(context);
    context = context_with("contexts/counter.so");
    assert_int_equal(call(context, "next"), 1);
    unload_and_close(context);
}

TEST(the_parents_threads_hold_nothing_in_a_child) {
    context = context_with("lifetime/threads.so");
    assert_int_equal(call(context, "start_posix"), 0);
    await_arrival();
    assert_int_equal(in_child(unload_and_load_another), 0);
    assert_held(context, "static_worker");
    open_gate();
    unload_and_load_another();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(a_runs_exit_handlers_run_when_it_ends),
        PROBED_TEST(the_hosts_exit_finalizes_what_is_loaded_importers_first),
        PROBED_TEST(an_unload_during_the_exit_does_not_wait),
        PROBED_TEST(exit_outside_a_guarded_call_tells_the_host_and_ends_the_process),
        PROBED_TEST(exit_does_not_jump_out_of_an_openmp_team),
        PROBED_TEST(exit_in_a_forked_child_is_the_real_one),
        PROBED_TEST(the_parents_threads_hold_nothing_in_a_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
