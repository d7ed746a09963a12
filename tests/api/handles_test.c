/* Handles and guarded calls. */
#include "lifetime.h"

#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OBJECTS "lifetime/objects.so"

static void note_release(void *word) {
    note(word);
}

TEST(a_closed_or_stale_handle_is_refused) {
    berth_handle stale = 0;
    berth_handle fresh = 0;
    assert_ok(berth_context_resource(NULL, "first", note_release, &stale));
    berth_handle_close(stale);
    assert_ok(berth_context_resource(NULL, "second", note_release, &fresh));
    assert_non_null(berth_handle_enter(fresh));
    const berth_handle invalid[] = {stale, 0, UINT64_MAX, fresh + 1, fresh + ((uint64_t)1 << 32)};
    for (size_t i = 0; i < sizeof invalid / sizeof *invalid; i++) {
        assert_null(berth_handle_enter(invalid[i]));
        berth_handle_leave(invalid[i]);
        berth_handle_close(invalid[i]);
        assert_status(berth_handle_call(invalid[i], invoke, NULL, NULL), BERTH_CLOSED);
        assert_status(berth_handle_set_label(invalid[i], "label"), BERTH_CLOSED);
    }
    berth_handle_close(fresh);
    assert_notes("first");
    berth_handle_leave(fresh);
    assert_notes("second");
}

TEST(the_last_leave_releases) {
    berth_handle handle = 0;
    assert_ok(berth_context_resource(NULL, "released", note_release, &handle));
    assert_non_null(berth_handle_enter(handle));
    assert_non_null(berth_handle_enter(handle));
    berth_handle_close(handle);
    berth_handle_close(handle);
    assert_null(berth_handle_enter(handle));
    berth_handle_leave(handle);
    assert_notes("");
    berth_handle_leave(handle);
    berth_handle_leave(handle);
    assert_notes("released");
}

static void wipe_and_free(void *buffer) {
    explicit_bzero(buffer, strlen(buffer));
    free(buffer);
    note("freed");
}

static int read_slowly(void *buffer, void *unused) {
    (void)unused;
    wait_at_gate();
    note(buffer);
    return 0;
}

static void *read_through(void *handle) {
    berth_handle_call((berth_handle)handle, read_slowly, NULL, NULL);
    return NULL;
}

TEST(the_last_owner_may_let_go_while_a_call_reads_the_buffer) {
    berth_context *context = context_with(OBJECTS);
    berth_handle handle = 0;
    pthread_t reader;
    assert_ok(berth_context_resource(context, strdup("intact"), wipe_and_free, &handle));
    assert_int_equal(pthread_create(&reader, NULL, read_through, (void *)handle), 0);
    await_arrival();
    berth_handle_close(handle);
    assert_held(context, "handle \"resource\", closed, 1 call in progress");
    open_gate_and_join(reader);
    assert_notes("intact freed");
    assert_int_equal(berth_context_state(context), BERTH_STATE_UNLOADING);
    unload_and_close(context);
}

enum {
    RACES = 20000,
    RACERS = 3
};

static struct race {
    _Atomic berth_handle handle;
    atomic_int inside;
    atomic_int releases;
} races[RACES];
static atomic_int current_race;
static atomic_int faults;
static atomic_bool was_entered;

static void end_race(void *argument) {
    struct race *race = argument;
    faults += race->inside != 0;
    race->releases++;
}

static void *keep_entering(void *closes) {
    for (int index; (index = current_race) < RACES;) {
        berth_handle handle = races[index].handle;
        struct race *race = berth_handle_enter(handle);
        if (!race)
            continue;
        was_entered = true;
        race->inside++;
        if (closes)
            berth_handle_close(handle);
        faults += race != &races[index] || race->releases != 0;
        race->inside--;
        berth_handle_leave(handle);
    }
    return NULL;
}

TEST(a_resource_is_released_once_however_close_races_with_calls) {
    pthread_t racers[RACERS];
    for (uintptr_t i = 0; i < RACERS; i++)
        assert_int_equal(pthread_create(&racers[i], NULL, keep_entering, (void *)(i % 2)), 0);
    for (; current_race < RACES; current_race++) {
        berth_handle handle = 0;
        assert_ok(berth_context_resource(NULL, &races[current_race], end_race, &handle));
        races[current_race].handle = handle;
        /* Racers that never got in would find no fault. */
        for (int patience = 30000; !current_race && !was_entered && patience; patience--)
            usleep(1000);
        for (volatile int pause = current_race % 2000; pause > 0; pause--) {
        }
        berth_handle_close(handle);
    }
    for (int i = 0; i < RACERS; i++)
        pthread_join(racers[i], NULL);
    assert_true(was_entered);
    assert_int_equal(faults, 0);
    for (int i = 0; i < RACES; i++)
        assert_int_equal(races[i].releases, 1);
}

TEST(an_object_outlasts_the_request_and_is_destroyed_before_the_unmap) {
    berth_context *context = context_with(OBJECTS);
    berth_handle handle = 0;
    assert_ok(berth_context_object(context, NULL, "create", "destroy", "widget", &handle));
    assert_held(context, "handle \"object from create\"");
    assert_string_equal(berth_handle_enter(handle), "widget");
    berth_handle_leave(handle);
    berth_handle_close(handle);
    assert_notes("widget");
    assert_int_equal(berth_context_state(context), BERTH_STATE_UNLOADING);
    berth_runtime_collect(runtime);
    assert_notes("~objects");
    assert_int_equal(berth_context_state(context), BERTH_STATE_GONE);
    berth_context_close(context);
}

TEST(a_factory_that_fails_leaves_no_handle) {
    berth_context *context = context_with(OBJECTS);
    berth_handle handle = 0;
    assert_status(berth_context_object(context, NULL, "create", "destroy", NULL, &handle),
                  BERTH_BAD_MODULE);
    assert_status(berth_context_object(context, NULL, "create", "absent", "a", &handle),
                  BERTH_NOT_FOUND);
    assert_status(berth_context_object(context, NULL, "create_or_exit", "destroy", NULL, &handle),
                  BERTH_EXITED);
    assert_string_equal(holders_of(context), "");
    unload_and_close(context);
}

TEST(exit_in_a_release_function_ends_that_function_only) {
    berth_context *context = context_with(OBJECTS);
    berth_handle handle = 0;
    assert_ok(berth_context_object(context, NULL, "create", "destroy_and_exit", "it", &handle));
    berth_handle_close(handle);
    unload_and_close(context);
    assert_notes("it ~objects");
}

TEST(an_address_keeps_static_data_mapped) {
    berth_context *context = context_with(OBJECTS);
    const char *motto = address_of(context, "motto");
    berth_handle handle = 0;
    assert_status(berth_context_address(context, &handle, &handle), BERTH_NOT_FOUND);
    assert_ok(berth_context_address(context, motto + 6, &handle));
    berth_context_close(context);
    berth_runtime_collect(runtime);
    assert_string_equal(berth_handle_enter(handle), "here");
    berth_handle_leave(handle);
    berth_handle_close(handle);
    assert_true(is_in_a_module(motto));
    berth_runtime_collect(runtime);
    assert_false(is_in_a_module(motto));
}

static int exit_code_of(berth_context *context, const char *function) {
    berth_handle handle = handle_for(context, function);
    int code = -1;
    assert_status(berth_handle_call(handle, invoke, NULL, &code), BERTH_EXITED);
    berth_handle_close(handle);
    return code;
}

TEST(every_way_of_exiting_comes_back_from_a_guarded_call) {
    berth_context *context = context_with(OBJECTS);
    assert_int_equal(exit_code_of(context, "by_exit"), 3);
    assert_int_equal(exit_code_of(context, "by_abrupt_exit"), 4);
    assert_int_equal(exit_code_of(context, "by_quick_exit"), 5);
    assert_int_equal(exit_code_of(context, "by_err"), 6);
    assert_int_equal(exit_code_of(context, "by_signal_handler"), SIGUSR1);
    assert_int_equal(exit_code_of(context, "by_signal_handler"), SIGUSR1);
    assert_int_equal(call(context, "answer"), 42);
    unload_and_close(context);
}

TEST(exit_from_a_signal_handler_leaves_no_thread_holding) {
    berth_context *context = context_with(OBJECTS);
    pthread_t thread = visit_and_linger(context, "by_signal_handler");
    assert_ok(berth_context_unload(context, 0));
    open_gate_and_join(thread);
    berth_context_close(context);
}

static berth_context *inner;

static int exit_in_inner_call(void) {
    return exit_code_of(inner, "by_exit");
}

TEST(exit_ends_the_innermost_guarded_call) {
    berth_context *outer = context_with(OBJECTS);
    inner = context_with(OBJECTS);
    callback = exit_in_inner_call;
    assert_int_equal(call(outer, "ask_host"), 103);
    unload_and_close(inner);
    unload_and_close(outer);
}

static void *call_through(void *handle) {
    berth_handle_call((berth_handle)handle, invoke, NULL, NULL);
    return NULL;
}

TEST(a_thread_that_ends_inside_a_guarded_call_leaves_the_handle) {
    berth_context *context = context_with(OBJECTS);
    berth_handle ending = handle_for(context, "by_ending_the_thread");
    berth_handle lingering = handle_for(context, "linger");
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, call_through, (void *)ending), 0);
    pthread_join(thread, NULL);
    assert_int_equal(pthread_create(&thread, NULL, call_through, (void *)lingering), 0);
    await_arrival();
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    berth_handle_close(ending);
    berth_handle_close(lingering);
    assert_string_equal(holders_of(context), "");
    unload_and_close(context);
}

/* Six values that outlive the call fill the registers which a callee must preserve. */
static __attribute__((noinline)) long sum_around(int (*function)(int), const volatile long *value) {
    long a = value[0];
    long b = value[1];
    long c = value[2];
    long d = value[3];
    long e = value[4];
    long f = value[5];
    function(1);
    return ((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f;
}

/* This makes ThreadSanitizer forget the jump buffers further down the stack. */
static void jump_above_the_call(void) {
    static jmp_buf here;
    if (!setjmp(here))
        longjmp(here, 1);
}

/* All but the first call find the jump's buffer set by an earlier one. */
TEST(exit_from_a_guarded_pointer_gives_each_call_its_own_registers_back) {
    berth_function quit = NULL;
    berth_context *context = context_with("functions/signatures.so");
    berth_handle handle = handle_for(context, "quit");
    assert_ok(berth_handle_function(handle, NULL, &quit));
    for (long i = 0; i < 3; i++) {
        const long values[] = {i + 1, i + 2, i + 3, i + 4, i + 5, i + 6};
        assert_int_equal(sum_around((int (*)(int))quit, values), 123456 + 111111 * i);
        assert_status(berth_function_status(NULL), BERTH_EXITED);
        jump_above_the_call();
    }
    berth_function_free(quit);
    berth_handle_close(handle);
    unload_and_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(a_closed_or_stale_handle_is_refused),
        PROBED_TEST(the_last_leave_releases),
        PROBED_TEST(the_last_owner_may_let_go_while_a_call_reads_the_buffer),
        PROBED_TEST(a_resource_is_released_once_however_close_races_with_calls),
        PROBED_TEST(an_object_outlasts_the_request_and_is_destroyed_before_the_unmap),
        PROBED_TEST(a_factory_that_fails_leaves_no_handle),
        PROBED_TEST(exit_in_a_release_function_ends_that_function_only),
        PROBED_TEST(an_address_keeps_static_data_mapped),
        PROBED_TEST(every_way_of_exiting_comes_back_from_a_guarded_call),
        PROBED_TEST(exit_from_a_signal_handler_leaves_no_thread_holding),
        PROBED_TEST(exit_ends_the_innermost_guarded_call),
        PROBED_TEST(a_thread_that_ends_inside_a_guarded_call_leaves_the_handle),
        PROBED_TEST(exit_from_a_guarded_pointer_gives_each_call_its_own_registers_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
