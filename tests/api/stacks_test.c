/* BERTH_RUNTIME_CHECK_STACKS: threads of the host's that are inside a context without a handle. */
#include "lifetime.h"

#include <signal.h>

static berth_context *checked_context(const char *fixture_name) {
    reopen_runtime((berth_runtime_options){.flags = BERTH_RUNTIME_CHECK_STACKS});
    return context_with(fixture_name);
}

static void *call_unguarded(void *function) {
    return (void *)(intptr_t)invoke(function, NULL);
}

static void *call_with_signals_blocked(void *function) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    return call_unguarded(function);
}

/* A starved thread may not answer in time, which holds the context with other words. */
static void assert_frame_is_found(const char *fixture_name, void *(*start)(void *)) {
    berth_context *context = checked_context(fixture_name);
    pthread_t thread;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, start, address_of(context, "linger")), 0);
    await_arrival();
    do
        assert_held(context, "thread ");
    while (__builtin_strstr(berth_error(), "cannot be checked"));
    assert_error("which has a frame at linger in ");
    berth_runtime_collect(runtime);
    assert_int_equal(berth_context_state(context), BERTH_STATE_UNLOADING);
    open_gate();
    pthread_join(thread, &result);
    assert_int_equal((intptr_t)result, 's');
    berth_runtime_collect(runtime);
    assert_int_equal(berth_context_state(context), BERTH_STATE_GONE);
    berth_context_close(context);
}

TEST(without_the_option_no_handler_is_installed) {
    struct sigaction action;
    pthread_t thread = visit_and_linger(context_with("contexts/counter.so"), "next");
    close_runtime(NULL);
    sigaction(SIGRTMAX - 3, NULL, &action);
    assert_true(action.sa_handler == SIG_DFL);
    open_gate_and_join(thread);
}

TEST(a_frame_holds_until_a_collect_finds_it_gone) {
    assert_frame_is_found("lifetime/objects.so", call_unguarded);
}

TEST(a_frame_is_found_on_a_thread_that_blocks_signals) {
    assert_frame_is_found("lifetime/objects.so", call_with_signals_blocked);
}

TEST(a_frame_without_unwind_tables_is_found) {
    assert_frame_is_found("lifetime/no_unwind_tables.so", call_unguarded);
}

TEST(a_thread_that_has_returned_does_not_hold) {
    berth_context *context = checked_context("lifetime/objects.so");
    pthread_t thread = visit_and_linger(context, "answer");
    unload_and_close(context);
    open_gate_and_join(thread);
}

static void *volatile *_Atomic stack_slot;

static void *wait_with_signals_blocked(void *unused) {
    void *volatile slot = NULL;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    stack_slot = &slot;
    wait_at_gate();
    stack_slot = NULL;
    return unused;
}

TEST(a_scan_heeds_only_code_addresses_and_ends_with_the_stack) {
    static _Alignas(4096) struct {
        char stack[1 << 18];
        void *volatile beyond;
    } memory;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory.stack, sizeof memory.stack);
    assert_int_equal(pthread_create(&thread, &attributes, wait_with_signals_blocked, NULL), 0);
    await_arrival();
    berth_context *context = checked_context("contexts/counter.so");
    void *data = address_of(context, "count");
    memory.beyond = *stack_slot = address_of(context, "next");
    assert_held(context, "thread ");
    *stack_slot = data;
    unload_and_close(context);
    open_gate_and_join(thread);
}

static berth_context *asked;

static int unload_now(void) {
    return (int)berth_context_unload(asked, -1);
}

TEST(the_unloading_threads_own_frame_holds) {
    asked = checked_context("lifetime/objects.so");
    callback = unload_now;
    assert_int_equal(invoke(address_of(asked, "ask_host"), NULL), 100 + BERTH_HELD);
    unload_and_close(asked);
}

static void *wait_for_any_signal(void *number) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    open_gate();
    sigwait(&all, number);
    return NULL;
}

TEST(a_thread_in_sigwait_is_sent_no_signal) {
    pthread_t thread;
    int number = 0;
    assert_int_equal(pthread_create(&thread, NULL, wait_for_any_signal, &number), 0);
    wait_at_gate();
    for (int i = 0; i < 20; i++)
        unload_and_close(checked_context("contexts/counter.so"));
    pthread_kill(thread, SIGUSR2);
    pthread_join(thread, NULL);
    assert_int_equal(number, SIGUSR2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(without_the_option_no_handler_is_installed),
        PROBED_TEST(a_frame_holds_until_a_collect_finds_it_gone),
        PROBED_TEST(a_frame_is_found_on_a_thread_that_blocks_signals),
        PROBED_TEST(a_frame_without_unwind_tables_is_found),
        PROBED_TEST(a_thread_that_has_returned_does_not_hold),
        PROBED_TEST(a_scan_heeds_only_code_addresses_and_ends_with_the_stack),
        PROBED_TEST(the_unloading_threads_own_frame_holds),
        PROBED_TEST(a_thread_in_sigwait_is_sent_no_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
