/* The host forks, whatever its other threads are doing with contexts. */
#include "contained.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FORKED fixture("contained/forked.so")

enum {
    EXITED = 42
};

static berth_context *inherited;

static void exit_child(void) {
    exit(EXITED);
}

static void unload_inherited(void) {
    alarm(10);
    assert_ok(berth_context_unload(inherited, 5000));
}

static void open_with_a_worker(void) {
    inherited = contained_with(FORKED, 0);
    assert_int_equal(call(inherited, "starts_a_worker"), 0);
}

TEST(a_child_runs_no_destructor_of_a_context_that_has_lost_a_thread) {
    open_with_a_worker();
    assert_int_equal(in_child(unload_inherited), 0);
    assert_int_equal(in_child(exit_child), EXITED);
    assert_notes("");
    unload_and_close(inherited);
    assert_notes("ended");
}

static berth_status (*revive)(berth_context *context);

static void revive_and_exit(void) {
    assert_ok(revive(inherited));
    assert_int_equal(call(inherited, "takes_the_mutex_at_exit"), 0);
    exit(EXITED);
}

TEST(it_does_after_a_reset_or_a_restore) {
    inherited = contained_with(FORKED, 0);
    assert_ok(berth_context_checkpoint(inherited));
    assert_int_equal(call(inherited, "starts_a_worker"), 0);
    for (int i = 0; i < 2; i++) {
        revive = i ? berth_context_reset : berth_context_restore;
        assert_int_equal(in_child(revive_and_exit), EXITED);
        assert_notes("ended");
    }
    unload_and_close(inherited);
}

static berth_context *inner;

static int stand_in_inner(void) {
    return (int)try_call(inner, "stands_at_the_gate", NULL, &(int){0});
}

static void *call_through_both(void *unused) {
    try_call(inherited, "calls_back_with_the_mutex", NULL, &(int){0});
    return unused;
}

TEST(a_thread_that_has_gone_on_into_another_context_is_lost_to_both) {
    pthread_t thread;
    inherited = contained_with(FORKED, 0);
    inner = contained_with(FORKED, 0);
    callback = stand_in_inner;
    assert_int_equal(call(inherited, "takes_the_mutex_at_exit"), 0);
    assert_int_equal(pthread_create(&thread, NULL, call_through_both, NULL), 0);
    await_arrival();
    assert_int_equal(in_child(exit_child), EXITED);
    assert_notes("");
    open_gate_and_join(thread);
    unload_and_close(inner);
    unload_and_close(inherited);
}

TEST(a_fork_handler_can_use_a_stream_that_a_lost_thread_had_locked) {
    open_with_a_worker();
    assert_int_equal(call(inherited, "notes_forks_under_a_streams_lock"), 0);
    assert_int_equal(in_child(exit_child), EXITED);
    assert_notes("forked");
    unload_and_close(inherited);
}

static char *path;
static atomic_bool has_forked_enough;

/* Gives the message of the first failure, or NULL. */
static void *repeat(void *work) {
    while (!has_forked_enough)
        if (!(*(bool (**)(void))work)())
            return strdup(berth_error());
    return NULL;
}

/* Forks children that call `in_each_child` and exit, while two threads do `work`. */
static void race(int forks, const char *file, bool (*work)(void), void (*in_each_child)(void)) {
    pthread_t threads[2];
    void *failures[2];
    int status = EXITED;
    path = strdup(file);
    has_forked_enough = false;
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, repeat, &work), 0);
    for (int i = 0; i < forks && status == EXITED; i++)
        status = in_child(in_each_child);
    has_forked_enough = true;
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_join(threads[i], &failures[i]), 0);
    for (int i = 0; i < 2; i++)
        assert_string_equal(failures[i] ? failures[i] : "", "");
    assert_int_equal(status, EXITED);
    free(path);
}

/* Gives the context each kind of state that a forked child has to clear. */
static bool fill(berth_context *context) {
    static const char *const calls[] = {"forks", "waits", "sets_an_alarm", "rings_itself"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (try_call(context, calls[i], NULL, &(int){0}))
            return false;
    return true;
}

static bool live_a_whole_life(void) {
    const berth_context_options options = {sizeof options, .flags = BERTH_CONTEXT_CONTAINED};
    berth_context *context = NULL;
    if (berth_context_open_with(runtime, &options, &context) || berth_context_load(context, path) ||
        !fill(context) || berth_context_reset(context) || berth_context_checkpoint(context) ||
        !fill(context) || berth_context_restore(context) || berth_context_unload(context, -1))
        return false;
    berth_context_close(context);
    return true;
}

TEST(a_fork_may_come_at_any_moment_of_a_contexts_life) {
    race(300, fixture("contained/process.so"), live_a_whole_life, exit_child);
}

/* A fork that has begun to call the handlers holds the context for that long. */
static bool reset_with_handlers(void) {
    berth_context *context = NULL;
    berth_status status = berth_context_open(runtime, NULL, &context);
    status = status ? status : berth_context_load(context, path);
    for (int i = 0; i < 100 && (!status || status == BERTH_HELD); i++) {
        status = try_call(context, "notes_forks_under_a_streams_lock", NULL, &(int){0});
        status = status ? status : berth_context_reset(context);
    }
    if ((status && status != BERTH_HELD) || berth_context_unload(context, -1))
        return false;
    berth_context_close(context);
    return true;
}

TEST(it_does_not_turn_a_reset_into_an_unload) {
    race(300, FORKED, reset_with_handlers, exit_child);
}

/* The name is enough to have berth open its loader for .NET. */
static bool look_for_an_assembly(void) {
    berth_context *context = NULL;
    if (berth_context_open(runtime, NULL, &context))
        return false;
    bool is_refused = berth_context_load(context, path) != BERTH_OK;
    berth_context_close(context);
    return is_refused;
}

static void look_and_exit(void) {
    exit(look_for_an_assembly() ? EXITED : 1);
}

/* A runtime opens that loader once, so each try needs a new runtime. */
TEST(a_child_can_open_the_loader_that_another_thread_was_opening) {
    for (int i = 0; i < 50; i++) {
        reopen_runtime((berth_runtime_options){0});
        race(2, "absent.dll", look_for_an_assembly, look_and_exit);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(a_child_runs_no_destructor_of_a_context_that_has_lost_a_thread),
        PROBED_TEST(it_does_after_a_reset_or_a_restore),
        PROBED_TEST(a_thread_that_has_gone_on_into_another_context_is_lost_to_both),
        PROBED_TEST(a_fork_handler_can_use_a_stream_that_a_lost_thread_had_locked),
        PROBED_TEST(a_fork_may_come_at_any_moment_of_a_contexts_life),
        PROBED_TEST(it_does_not_turn_a_reset_into_an_unload),
        PROBED_TEST(a_child_can_open_the_loader_that_another_thread_was_opening),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
