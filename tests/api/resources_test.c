/* Whatever a module leaves pointing into itself is undone, or holds it. */
#include "lifetime.h"

#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <fmtmsg.h>
#include <mqueue.h>
#include <printf.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define RESOURCES "lifetime/resources.so"

static berth_context *after_calling(const char *function, const char *name) {
    berth_context *context = context_with(RESOURCES);
    *(const char **)address_of(context, "name") = name;
    assert_int_equal(call(context, function), 0);
    return context;
}

static void call_and_unload(const char *function) {
    unload_and_close(after_calling(function, "module"));
}

static berth_context *given_descriptor(const char *function, int descriptor) {
    berth_context *context = context_with(RESOURCES);
    *(int *)address_of(context, "descriptor") = descriptor;
    assert_int_equal(call(context, function), 0);
    return context;
}

TEST(a_keys_destructor_runs_when_its_thread_ends) {
    berth_context *context = context_with(RESOURCES);
    open_gate_and_join(visit_and_linger(context, "set_key"));
    open_gate_and_join(visit_and_linger(context, "set_c11_key"));
    open_gate_and_join(visit_and_linger(context, "delete_key"));
    assert_notes("module c11");
    assert_int_equal(call(context, "delete_key"), 0);
    unload_and_close(context);
    assert_notes("");
}

TEST(another_threads_value_is_dropped_and_the_thread_ends_safely) {
    berth_context *context = context_with(RESOURCES);
    pthread_t thread = visit_and_linger(context, "set_key");
    assert_ok(berth_context_unload(context, 0));
    berth_context *next_owner = after_calling("set_key", "next");
    open_gate_and_join(thread);
    assert_notes("");
    unload_and_close(next_owner);
    assert_notes("next");
    berth_context_close(context);
}

TEST(a_variable_stays_with_its_last_value) {
    call_and_unload("put_variable");
    assert_string_equal(getenv("BERTH_TEST_PUT"), "after");
    berth_context *first = after_calling("put_variable", "");
    berth_context *second = after_calling("put_variable", "");
    unload_and_close(first);
    unload_and_close(second);
    assert_string_equal(getenv("BERTH_TEST_PUT"), "after");
}

static void replace_environment(void) {
    call_and_unload("replace_environment");
    assert_string_equal(getenv("BERTH_TEST_ONLY"), "this");
    assert_null(getenv("PATH"));
}

TEST(an_environment_in_static_data_is_copied) {
    assert_int_equal(in_child(replace_environment), 0);
}

TEST(libcs_variables_are_put_back) {
    const char *name = program_invocation_name;
    berth_context *first = after_calling("set_variables", "");
    berth_context *second = after_calling("set_variables", "");
    unload_and_close(first);
    assert_string_equal(program_invocation_name, "renamed");
    unload_and_close(second);
    assert_ptr_equal(program_invocation_name, name);
    assert_null(error_print_progname);
}

TEST(a_stream_outlives_the_buffer_that_it_was_given) {
    berth_context *context = context_with(RESOURCES);
    FILE *stream = *(FILE **)address_of(context, "stream") = tmpfile();
    char line[20];
    assert_int_equal(call(context, "set_buffer"), 0);
    unload_and_close(context);
    fputs("host", stream);
    rewind(stream);
    assert_string_equal(fgets(line, sizeof line, stream), "module host");
    fclose(stream);
}

static void assert_stream_is_cut_off(const char *opener) {
    berth_context *context = after_calling(opener, "");
    FILE *stream = *(FILE **)address_of(context, "stream");
    unload_and_close(context);
    fputs("late", stream);
    assert_int_equal(fflush(stream), EOF);
    fclose(stream);
}

TEST(a_stream_with_callbacks_is_flushed_and_cut_off) {
    assert_stream_is_cut_off("open_cookie");
    assert_notes("hello goodbye");
}

TEST(a_stream_over_static_data_is_cut_off) {
    assert_stream_is_cut_off("open_memory");
    assert_stream_is_cut_off("open_growing_memory");
}

static void capture_stdout(void) {
    const FILE *original = stdout;
    berth_context *first = after_calling("capture_stdout", "");
    berth_context *second = after_calling("capture_stdout", "");
    unload_and_close(first);
    assert_ptr_equal(stdout, *(FILE **)address_of(second, "stream"));
    unload_and_close(second);
    assert_ptr_equal(stdout, original);
}

TEST(a_captured_stdout_is_given_back) {
    assert_int_equal(in_child(capture_stdout), 0);
}

static const char *converted(void) {
    static char text[20];
    int (*volatile print)(char *, size_t, const char *, ...) = snprintf;
    print(text, sizeof text, "%Y");
    return text;
}

TEST(printf_conversions_are_undone_in_any_order) {
    berth_context *first = after_calling("add_conversion", "first");
    berth_context *second = after_calling("add_conversion", "second");
    berth_context *third = after_calling("add_conversion", "third");
    unload_and_close(second);
    assert_string_equal(converted(), "third");
    unload_and_close(third);
    assert_string_equal(converted(), "first");
    unload_and_close(first);
    assert_string_equal(converted(), "%Y");
}

static int print_host(FILE *out, const struct printf_info *info, const void *const *values) {
    (void)info, (void)values;
    return fprintf(out, "host");
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libc gives the prototype */
static int take_no_argument(const struct printf_info *info, size_t count, int *types, int *sizes) {
    (void)info, (void)count, (void)types, (void)sizes;
    return 0;
}

TEST(the_hosts_printf_conversion_stays_whether_it_came_first_or_last) {
    register_printf_specifier('Y', print_host, take_no_argument);
    berth_context *context = after_calling("add_conversion", "context");
    assert_string_equal(converted(), "context");
    unload_and_close(context);
    assert_string_equal(converted(), "host");
    context = after_calling("add_conversion", "context");
    register_printf_specifier('Y', print_host, take_no_argument);
    unload_and_close(context);
    assert_string_equal(converted(), "host");
    register_printf_specifier('Y', NULL, NULL);
}

TEST(the_hosts_random_sequence_comes_back) {
    srandom(7);
    long expected = random();
    srandom(7);
    berth_context *first = after_calling("set_random_state", "");
    berth_context *second = after_calling("set_random_state", "");
    unload_and_close(first);
    unload_and_close(second);
    assert_int_equal(random(), expected);
}

TEST(strtok_has_a_position_for_each_context) {
    char words[] = "left right";
    assert_string_equal(strtok(words, " "), "left");
    call_and_unload("begin_tokens");
    assert_string_equal(strtok(NULL, " "), "right");
}

TEST(hsearch_has_a_table_for_each_context) {
    berth_context *context = after_calling("fill_search_table", "");
    call_and_unload("fill_search_table");
    assert_ok(berth_context_reset(context));
    assert_int_equal(call(context, "fill_search_table"), 0);
    unload_and_close(context);
    assert_true(hcreate(10));
    hdestroy();
}

static void print_severity(void) {
    char line[20] = "";
    dup2(fileno(tmpfile()), STDERR_FILENO);
    call_and_unload("add_severity");
    fmtmsg(MM_PRINT, NULL, 9, NULL, NULL, NULL);
    assert_true(pread(STDERR_FILENO, line, sizeof line - 1, 0) > 0);
    note(line);
}

TEST(a_severitys_name_is_copied) {
    assert_int_equal(in_child(print_severity), 0);
    assert_notes("ODD\n");
}

TEST(profiling_is_stopped) {
    struct itimerval timer;
    berth_context *context = after_calling("start_profile", "");
    getitimer(ITIMER_PROF, &timer);
    assert_true(timerisset(&timer.it_interval));
    unload_and_close(context);
    getitimer(ITIMER_PROF, &timer);
    assert_false(timerisset(&timer.it_interval));
}

static void do_nothing(void) {}

TEST(fork_handlers_go_with_their_context) {
    berth_context *context = after_calling("add_fork_handlers", "");
    assert_int_equal(in_child(do_nothing), 0);
    assert_notes("prepare child");
    unload_and_close(context);
    assert_int_equal(in_child(do_nothing), 0);
    assert_notes("");
}

static void finish_through(berth_context *context, const char *function, const char *holder) {
    int (*finish)(void) = (int (*)(void))address_of(context, function);
    assert_held(context, holder);
    assert_int_equal(finish(), 0);
}

static int filled_pipe(void) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "data", 4), 4);
    close(ends[1]);
    return ends[0];
}

TEST(asynchronous_requests_hold_until_they_are_collected) {
    berth_context *context = given_descriptor("begin_read", filled_pipe());
    finish_through(context, "end_read", "asynchronous I/O whose result it has not collected");
    unload_and_close(context);
    context = after_calling("begin_lookup", "");
    finish_through(context, "end_lookup", "a getaddrinfo_a whose result it has not collected");
    unload_and_close(context);
}

TEST(a_lists_notification_holds_while_it_runs) {
    berth_context *context = given_descriptor("begin_list_with_notice", filled_pipe());
    await_arrival();
    finish_through(context, "end_read", "started for a notification at note_input");
    open_gate();
    unload_and_close(context);
    assert_notes("data");
}

TEST(a_read_with_a_notification_holds_for_good) {
    berth_context *context = given_descriptor("begin_read_with_notice", filled_pipe());
    await_arrival();
    finish_through(context, "end_read", "SIGEV_THREAD");
    open_gate();
    assert_held(context, "whose end cannot be seen");
    berth_context_close(context);
}

static mqd_t open_queue(void) {
    char name[40];
    snprintf(name, sizeof name, "/berth-test-%d", getpid());
    mqd_t queue = mq_open(name, O_CREAT | O_EXCL | O_RDWR, 0600, NULL);
    mq_unlink(name);
    return queue;
}

TEST(a_queues_notification_is_cancelled_unless_the_queue_was_closed) {
    const struct sigevent silent = {.sigev_notify = SIGEV_NONE};
    mqd_t queue = open_queue();
    if (queue < 0)
        SKIP("the system has no message queues");
    unload_and_close(given_descriptor("watch_queue", queue));
    assert_int_equal(mq_notify(queue, &silent), 0);
    assert_int_equal(mq_notify(queue, NULL), 0);
    berth_context *context = given_descriptor("watch_and_close_queue", queue);
    assert_int_equal(open_queue(), queue);
    assert_int_equal(mq_notify(queue, &silent), 0);
    unload_and_close(context);
    assert_int_equal(mq_notify(queue, &silent), -1);
    mq_close(queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(a_keys_destructor_runs_when_its_thread_ends),
        PROBED_TEST(another_threads_value_is_dropped_and_the_thread_ends_safely),
        PROBED_TEST(a_variable_stays_with_its_last_value),
        PROBED_TEST(an_environment_in_static_data_is_copied),
        PROBED_TEST(libcs_variables_are_put_back),
        PROBED_TEST(a_stream_outlives_the_buffer_that_it_was_given),
        PROBED_TEST(a_stream_with_callbacks_is_flushed_and_cut_off),
        PROBED_TEST(a_stream_over_static_data_is_cut_off),
        PROBED_TEST(a_captured_stdout_is_given_back),
        PROBED_TEST(printf_conversions_are_undone_in_any_order),
        PROBED_TEST(the_hosts_printf_conversion_stays_whether_it_came_first_or_last),
        PROBED_TEST(the_hosts_random_sequence_comes_back),
        PROBED_TEST(strtok_has_a_position_for_each_context),
        PROBED_TEST(hsearch_has_a_table_for_each_context),
        PROBED_TEST(a_severitys_name_is_copied),
        PROBED_TEST(profiling_is_stopped),
        PROBED_TEST(fork_handlers_go_with_their_context),
        PROBED_TEST(asynchronous_requests_hold_until_they_are_collected),
        PROBED_TEST(a_lists_notification_holds_while_it_runs),
        PROBED_TEST(a_read_with_a_notification_holds_for_good),
        PROBED_TEST(a_queues_notification_is_cancelled_unless_the_queue_was_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
