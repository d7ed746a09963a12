/* Signal handlers, signal stacks and timers. */
#include "lifetime.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define SIGNALS "lifetime/signals.so"

static void host_handler(int number) {
    (void)number;
    note("host"); /* NOLINT(bugprone-signal-handler): it is safe there */
}

static berth_context *after_calling(const char *function, const char *name) {
    berth_context *context = context_with(SIGNALS);
    *(const char **)address_of(context, "name") = name;
    assert_int_equal(call(context, function), 0);
    return context;
}

#define assert_signal_reaches(names) (raise(SIGUSR1), assert_notes(names))
#define assert_hosts_handler_is_back() assert_true(signal(SIGUSR1, SIG_DFL) == host_handler)

TEST(the_hosts_handler_comes_back) {
    signal(SIGUSR1, host_handler);
    berth_context *context = after_calling("handle", "module");
    assert_signal_reaches("module");
    assert_true(call(context, "sees_its_own_handler"));
    assert_signal_reaches("module");
    unload_and_close(context);
    context = after_calling("ignore", "");
    assert_signal_reaches("");
    unload_and_close(context);
    assert_hosts_handler_is_back();
}

static const int orders[6][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
static const char *const names[] = {"a", "b", "c"};

static void assert_survivors_are_reached(berth_context *const contexts[3], bool chained) {
    char expected[20] = "";
    char *end = expected;
    for (int i = 3; i--;)
        if (contexts[i] && (chained || end == expected))
            end += sprintf(end, "%s%s", names[i], chained ? " " : "");
    sprintf(end, "%s", chained || end == expected ? "host" : "");
    assert_signal_reaches(expected);
}

static void unload_in_every_order(const char *function, bool chained) {
    for (int order = 0; order < 6; order++) {
        berth_context *contexts[3];
        signal(SIGUSR1, host_handler);
        for (int i = 0; i < 3; i++)
            contexts[i] = after_calling(function, names[i]);
        for (int i = 0; i < 3; i++) {
            unload_and_close(contexts[orders[order][i]]);
            contexts[orders[order][i]] = NULL;
            assert_survivors_are_reached(contexts, chained);
        }
        assert_hosts_handler_is_back();
    }
}

TEST(handlers_are_undone_in_any_order) {
    unload_in_every_order("handle", false);
}

TEST(chained_handlers_are_undone_in_any_order) {
    unload_in_every_order("chain", true);
}

TEST(handlers_that_restore_themselves_are_undone_in_any_order) {
    unload_in_every_order("chain_and_restore_at_exit", true);
}

TEST(a_later_handler_of_the_hosts_stays_and_what_it_saved_is_safe) {
    signal(SIGUSR1, host_handler);
    berth_context *context = after_calling("handle", "module");
    sighandler_t saved = signal(SIGUSR1, SIG_IGN);
    unload_and_close(context);
    assert_true(signal(SIGUSR1, saved) == SIG_IGN);
    assert_signal_reaches("host");
}

static void *raise_signal(void *unused) {
    raise(SIGUSR1);
    return unused;
}

TEST(a_handler_in_progress_holds) {
    berth_context *context = after_calling("handle_slowly", "");
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, raise_signal, NULL), 0);
    await_arrival();
    assert_held(context, "which is in a signal handler");
    assert_error("slow_handler");
    open_gate_and_join(thread);
    unload_and_close(context);
}

TEST(a_handler_that_this_thread_jumped_out_of_does_not_hold) {
    unload_and_close(after_calling("jump_out_of_handler", ""));
}

TEST(the_stubs_run_out_cleanly_and_are_used_again) {
    if (repeats(4096) < 4096)
        SKIP("4,096 loads take too long in an emulated machine");
    static berth_context *contexts[4096];
    signal(SIGUSR1, host_handler);
    for (int i = 0; i < 4096; i++)
        contexts[i] = after_calling("handle", "early");
    berth_context *last = context_with(SIGNALS);
    assert_int_equal(call(last, "handle"), ENOMEM);
    for (int i = 4096; i--;)
        unload_and_close(contexts[i]);
    assert_int_equal(call(last, "handle"), 0);
    assert_signal_reaches("module");
    unload_and_close(last);
    assert_hosts_handler_is_back();
}

static void *current_stack(void) {
    stack_t stack;
    sigaltstack(NULL, &stack);
    return stack.ss_sp;
}

TEST(signal_stacks_are_undone_in_any_order) {
    static char memory[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    for (int order = 0; order < 6; order++) {
        berth_context *contexts[3];
        for (int i = 0; i < 3; i++)
            contexts[i] = after_calling("set_stack", "");
        for (int i = 0; i < 3; i++) {
            assert_ptr_not_equal(current_stack(), memory);
            unload_and_close(contexts[orders[order][i]]);
            assert_true(is_in_a_module(current_stack()));
        }
        assert_ptr_equal(current_stack(), memory);
    }
}

TEST(another_threads_signal_stack_holds) {
    berth_context *context = context_with(SIGNALS);
    pthread_t thread = visit_and_linger(context, "set_stack");
    assert_held(context, "which has a signal stack of the context's");
    assert_null(strstr(berth_error(), " at "));
    open_gate_and_join(thread);
    unload_and_close(context);
}

static int count_timers(void) {
    FILE *timers = fopen("/proc/self/timers", "re");
    int count = 0;
    if (!timers)
        SKIP("the kernel does not list timers");
    for (char line[100]; fgets(line, sizeof line, timers);)
        count += strncmp(line, "ID:", 3) == 0;
    fclose(timers);
    return count;
}

TEST(a_timers_thread_holds_and_the_timer_is_deleted) {
    berth_context *context = after_calling("start_gated_ticks", "");
    await_arrival();
    assert_held(context, "started for a notification at gated_tick");
    open_gate();
    assert_int_equal(count_timers(), 1);
    unload_and_close(context);
    assert_int_equal(count_timers(), 0);
}

static atomic_int ticks;

static int count_tick(void) {
    return ticks++;
}

TEST(ticks_that_overlap_do_not_hold_for_ever) {
    callback = count_tick;
    berth_context *context = after_calling("start_overlapping_ticks", "");
    while (ticks < 3)
        usleep(1000);
    unload_and_close(context);
}

TEST(ticks_go_on_while_something_else_holds) {
    callback = count_tick;
    berth_context *context = after_calling("start_overlapping_ticks", "");
    berth_handle handle = handle_for(context, "name");
    assert_held(context, "handle");
    for (ticks = 0; ticks < 3;)
        usleep(1000);
    berth_handle_close(handle);
    unload_and_close(context);
}

TEST(a_destructor_finds_its_timer_intact) {
    unload_and_close(after_calling("start_ticks_and_delete_at_exit", ""));
    assert_notes("deleted");
}

static const char *starter;

static void unload_with_an_expiry_pending(void) {
    sigset_t alarms;
    sigset_t pending;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarms, NULL);
    berth_context *context = after_calling(starter, "");
    while (sigpending(&pending) == 0 && !sigismember(&pending, SIGALRM))
        usleep(1000);
    unload_and_close(context);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    usleep(5000);
}

TEST(a_timers_last_signal_does_not_end_the_host) {
    starter = "start_interval_timer";
    assert_int_equal(in_child(unload_with_an_expiry_pending), 0);
    starter = "start_signal_timer";
    assert_int_equal(in_child(unload_with_an_expiry_pending), 0);
}

TEST(an_alarm_is_cancelled_unless_the_host_has_set_its_own_since) {
    struct itimerval timer;
    berth_context *context = after_calling("start_alarm", "");
    getitimer(ITIMER_REAL, &timer);
    assert_true(timerisset(&timer.it_value));
    unload_and_close(context);
    assert_int_equal(alarm(0), 0);
    context = after_calling("start_alarm", "");
    alarm(900);
    unload_and_close(context);
    assert_in_range(alarm(0), 1, 900);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(the_hosts_handler_comes_back),
        PROBED_TEST(handlers_are_undone_in_any_order),
        PROBED_TEST(chained_handlers_are_undone_in_any_order),
        PROBED_TEST(handlers_that_restore_themselves_are_undone_in_any_order),
        PROBED_TEST(a_later_handler_of_the_hosts_stays_and_what_it_saved_is_safe),
        PROBED_TEST(a_handler_in_progress_holds),
        PROBED_TEST(a_handler_that_this_thread_jumped_out_of_does_not_hold),
        PROBED_TEST(the_stubs_run_out_cleanly_and_are_used_again),
        PROBED_TEST(signal_stacks_are_undone_in_any_order),
        PROBED_TEST(another_threads_signal_stack_holds),
        PROBED_TEST(a_timers_thread_holds_and_the_timer_is_deleted),
        PROBED_TEST(ticks_that_overlap_do_not_hold_for_ever),
        PROBED_TEST(ticks_go_on_while_something_else_holds),
        PROBED_TEST(a_destructor_finds_its_timer_intact),
        PROBED_TEST(a_timers_last_signal_does_not_end_the_host),
        PROBED_TEST(an_alarm_is_cancelled_unless_the_host_has_set_its_own_since),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
