/* The course of an unload, and the threads and calls that hold it up. */
#include "lifetime.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define THREADS "lifetime/threads.so"

static void note_event(const berth_event *event, void *unused) {
    (void)unused;
    note(event->kind == BERTH_EVENT_UNLOADING ? "unloading" : "unloaded");
    note(event->context_name);
}

TEST(an_unload_tells_the_host_and_the_code_and_then_destroys_in_order) {
    reopen_runtime((berth_runtime_options){.on_event = note_event,
                                           .events = BERTH_EVENT_BIT(BERTH_EVENT_UNLOADING) |
                                                     BERTH_EVENT_BIT(BERTH_EVENT_UNLOADED)});
    berth_context *context = named_context("shop", "lifetime/ordered.so");
    berth_handle handle = handle_for(context, "register_all");
    assert_int_equal(call(context, "register_all"), 0);
    assert_status(berth_context_unload(context, 1), BERTH_HELD);
    assert_held(context, "handle");
    assert_notes("unloading shop told");
    berth_handle_close(handle);
    assert_notes("");
    unload_and_close(context);
    assert_notes("key ~ordered atexit ~provider unloaded shop");
}

static void *close_after_gate(void *handle) {
    wait_at_gate();
    berth_handle_close((berth_handle)handle);
    return NULL;
}

static void open_gate_on_event(const berth_event *event, void *unused) {
    (void)event;
    (void)unused;
    open_gate();
}

TEST(an_unload_waits_for_the_last_holder) {
    reopen_runtime((berth_runtime_options){.on_event = open_gate_on_event,
                                           .events = BERTH_EVENT_BIT(BERTH_EVENT_UNLOADING)});
    berth_context *context = context_with("contexts/counter.so");
    const void *count = address_of(context, "count");
    pthread_t thread;
    pthread_create(&thread, NULL, close_after_gate, (void *)handle_for(context, "next"));
    assert_ok(berth_context_unload(context, -1));
    assert_false(is_in_a_module(count));
    pthread_join(thread, NULL);
    berth_context_close(context);
}

static void keep_holder(const berth_holder *holder, void *out) {
    *(berth_holder *)out = *holder;
}

static void assert_thread_holds(const char *starter, const char *start_function) {
    berth_context *context = context_with(THREADS);
    berth_holder holder = {0};
    char expected[100];
    assert_int_equal(call(context, starter), 0);
    await_arrival();
    assert_ok(berth_context_holders(context, keep_holder, &holder));
    assert_int_equal(tgkill(getpid(), holder.thread, 0), 0);
    snprintf(expected, sizeof expected, "thread %d, started at %s in ", holder.thread,
             start_function);
    assert_int_equal(holder.kind, BERTH_HOLDER_THREAD);
    assert_held(context, expected);
    assert_error("threads.so");
    open_gate();
    unload_and_close(context);
}

TEST(a_thread_holds_however_it_was_started) {
    assert_thread_holds("start_posix", "static_worker");
    assert_thread_holds("start_on_own_stack", "static_worker");
    assert_thread_holds("start_from_a_thread", "static_worker");
    assert_thread_holds("start_c11", "c11_worker");
}

TEST(a_thread_holds_until_its_destructors_have_run) {
    berth_context *context = context_with(THREADS);
    assert_int_equal(call(context, "start_slow_ending"), 0);
    await_arrival();
    assert_held(context, "started at leave_a_value");
    open_gate();
    unload_and_close(context);
}

TEST(a_cloned_thread_holds) {
    berth_context *context = context_with(THREADS);
    atomic_bool *may_end = address_of(context, "clone_may_end");
    assert_int_equal(call(context, "start_clone"), 0);
    assert_held(context, "cloned at cloned_worker");
    *may_end = true;
    unload_and_close(context);
}

TEST(the_notification_lets_code_stop_its_threads) {
    berth_context *context = context_with(THREADS);
    assert_int_equal(call(context, "start_obedient"), 0);
    unload_and_close(context);
    assert_notes("stopped");
}

static berth_context *asked;

static int unload_for_ever(void) {
    berth_status status = berth_context_unload(asked, -1);
    note(status == BERTH_HELD ? "held" : "not-held");
    return 0;
}

TEST(asked_from_inside_an_unload_answers_at_once) {
    callback = unload_for_ever;
    asked = context_with("lifetime/objects.so");
    assert_int_equal(call(asked, "ask_host"), 100);
    unload_and_close(asked);
    assert_notes("held ~objects");

    asked = context_with("lifetime/objects.so");
    berth_handle handle = handle_for(asked, "ask_host");
    assert_int_equal(invoke(berth_handle_enter(handle), NULL), 100);
    berth_handle_leave(handle);
    berth_handle_close(handle);
    unload_and_close(asked);
    assert_notes("held ~objects");

    asked = context_with(THREADS);
    assert_int_equal(call(asked, "ask_host_from_a_thread"), 0);
    unload_and_close(asked);
    assert_notes("held");
}

TEST(a_module_that_the_host_has_pinned_is_reported_and_goes_later) {
    berth_context *context = context_with("contexts/counter.so");
    Dl_info info;
    assert_true(dladdr(address_of(context, "count"), &info));
    void *pin = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    assert_non_null(pin);
    assert_held(context, "the dynamic linker keeps");
    assert_error("counter.so");
    dlclose(pin);
    unload_and_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(an_unload_tells_the_host_and_the_code_and_then_destroys_in_order),
        PROBED_TEST(an_unload_waits_for_the_last_holder),
        PROBED_TEST(a_thread_holds_however_it_was_started),
        PROBED_TEST(a_thread_holds_until_its_destructors_have_run),
        PROBED_TEST(a_cloned_thread_holds),
        PROBED_TEST(the_notification_lets_code_stop_its_threads),
        PROBED_TEST(asked_from_inside_an_unload_answers_at_once),
        PROBED_TEST(a_module_that_the_host_has_pinned_is_reported_and_goes_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
