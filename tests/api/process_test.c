/* A contained context has what a process has, and a restore acts as a fork does. */
#include "contained.h"
#include "lifetime.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROCESS fixture("contained/process.so")

static berth_context *empty_with(berth_context_options options) {
    berth_context *context = NULL;
    options.size = sizeof options;
    options.flags = BERTH_CONTEXT_CONTAINED;
    assert_ok(berth_context_open_with(runtime, &options, &context));
    return context;
}

static berth_context *opened_with(berth_context_options options) {
    berth_context *context = empty_with(options);
    assert_ok(berth_context_load(context, PROCESS));
    return context;
}

static const char *text_of(int file) {
    static char text[256];
    ssize_t length = pread(file, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

TEST(the_host_gives_it_a_folder_an_environment_and_streams) {
    int streams[] = {memfd_create("in", 0), memfd_create("out", 0), memfd_create("err", 0)};
    assert_int_equal(pwrite(streams[0], "x", 1, 0), 1);
    berth_context *context =
        opened_with((berth_context_options){.folder = "/usr/lib",
                                            .environment = (const char *[]){"COLOUR=red", NULL},
                                            .streams = streams});
    assert_int_equal(call(context, "reports"), 0);
    assert_ok(berth_context_reset(context));
    lseek(streams[0], 0, SEEK_SET);
    assert_int_equal(call(context, "reports"), 0);
    unload_and_close(context);
    assert_string_equal(text_of(streams[1]), "lib red x\nchild red\nlib red x\nchild red\n");
    assert_string_equal(text_of(streams[2]), "raw\nraw\n");
    for (int i = 0; i < 3; i++)
        assert_int_equal(close(streams[i]), 0);
}

/* What a program prints in a context with that folder and variable. */
static const char *printed_by(const char *program, const char *folder, const char *variable) {
    int out = memfd_create("out", 0);
    berth_context *context =
        empty_with((berth_context_options){.folder = folder,
                                           .environment = (const char *[]){variable, NULL},
                                           .streams = (int[]){-1, out, out}});
    assert_ok(
        berth_context_run(context, program, (const char *[]){program, NULL}, NULL, &(int){0}));
    unload_and_close(context);
    const char *text = text_of(out);
    close(out);
    return text;
}

TEST(a_run_searches_by_the_environment_that_was_given) {
    char folder[] = "/tmp/berth-given-XXXXXX";
    char variable[sizeof folder + 32];
    int before = open(".", O_PATH);
    assert_int_equal(chdir(mkdtemp(folder)), 0);
    /* NOLINTNEXTLINE(cert-env33-c) */
    assert_int_equal(system("printf '#!/usr/bin/env echo\\nof the script' >script && "
                            "printf '#!/bin/sh\\necho $0' >named && chmod +x script named && "
                            "ln -s /bin/cat echo && : >libz.so.1"),
                     0);
    snprintf(variable, sizeof variable, "PATH=%s", folder);
    assert_contains(printed_by("./script", "/", variable), "of the script");
    assert_string_equal(printed_by("./named", NULL, variable), "./named\n");
    snprintf(variable, sizeof variable, "LD_LIBRARY_PATH=%s", folder);
    berth_context *context =
        empty_with((berth_context_options){.environment = (const char *[]){variable, NULL}});
    assert_status(berth_context_run(context, fixture("contained/busy.so"), NULL, NULL, &(int){0}),
                  BERTH_BAD_MODULE);
    assert_contains(berth_error(), "the file is empty");
    unload_and_close(context);
    assert_false(unlink("script") || unlink("named") || unlink("echo") || unlink("libz.so.1"));
    assert_false(fchdir(before) || close(before) || rmdir(folder));
}

TEST(the_hosts_relative_path_is_not_the_contexts) {
    int before = open(".", O_PATH);
    berth_context *context = opened_with((berth_context_options){.folder = "/"});
    assert_int_equal(chdir(fixture("contexts")), 0);
    assert_ok(berth_context_load(context, "./counter.so"));
    assert_false(call_with(context, "can_open", "./counter.so"));
    unload_and_close(context);
    assert_false(fchdir(before) || close(before));
}

TEST(bad_options_are_refused_with_the_cause) {
    const struct {
        berth_context_options options;
        const char *cause;
    } cases[] = {
        {{.folder = "/"}, "only a contained"},
        {{.flags = BERTH_CONTEXT_CONTAINED, .folder = "/none"}, "/none"},
        {{.flags = BERTH_CONTEXT_CONTAINED, .environment = (const char *[]){"BARE", NULL}}, "BARE"},
        {{.flags = BERTH_CONTEXT_CONTAINED, .streams = (int[]){-1, 1, 999}}, "999"},
        {{.flags = BERTH_CONTEXT_CONTAINED, .stack_size = 100}, "stack_size"}};
    int descriptors[2]; /* the first round may change the caches */
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
            berth_context *context = NULL;
            berth_context_options options = cases[i].options;
            options.size = sizeof options;
            assert_int_not_equal(berth_context_open_with(runtime, &options, &context), BERTH_OK);
            assert_error(cases[i].cause);
        }
        descriptors[round] = count_descriptors();
    }
    assert_int_equal(descriptors[1], descriptors[0]);
}

TEST(only_the_owner_closes_a_descriptor) {
    berth_context *context = contained_with(PROCESS, 0);
    long lent = open("/dev/null", O_RDONLY);
    long given = open("/dev/null", O_RDONLY);
    int taken = call(context, "opens");
    assert_ok(berth_context_give_descriptor(context, (int)given));
    assert_ok(berth_context_take_descriptor(context, taken));
    assert_status(berth_context_take_descriptor(context, (int)lent), BERTH_INVALID);
    assert_int_equal(call_with(context, "closes", (void *)lent) |
                         call_with(context, "closes", (void *)given),
                     0);
    assert_int_equal(call_with(context, "closes", (void *)lent), -1);
    assert_int_equal(fcntl((int)given, F_GETFD), -1);
    unload_and_close(context);
    assert_int_equal(close((int)lent) | close(taken), 0);
}

TEST(a_neighbours_stream_or_block_is_not_touched_once_it_has_stopped_or_gone) {
    berth_context *owner = contained_with(PROCESS, 0);
    berth_context *user = contained_with(PROCESS, 0);
    FILE *streams[2];
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(call_with(owner, "opens_a_stream", &streams[i]), 0);
    assert_int_equal(call_with(user, "closes_a_stream", streams[0]), 0);
    assert_status(try_call(owner, "gives_up", NULL, NULL), BERTH_CRASHED);
    assert_int_equal(call_with(user, "closes_a_stream", streams[1]), EOF);
    unload_and_close(owner);
    assert_int_equal(call_with(user, "measures_a_block", streams[1]), 0);
    unload_and_close(user);
}

static int print_between(void) {
    return printf("c");
}

static void print_in_turns(void) {
    int file = memfd_create("out", 0);
    fflush(stdout);
    dup2(file, STDOUT_FILENO);
    berth_context *context = contained_with(PROCESS, 0);
    callback = print_between;
    printf("a");
    call(context, "prints_around_a_callback");
    printf("e");
    call_with(context, "writes_to", stdout);
    try_call(context, "overruns", (void *)5000, NULL);
    fflush(stdout);
    if (strcmp(text_of(file), "abcdelent") != 0)
        _exit(1);
}

TEST(output_keeps_its_order_and_outlives_a_crash) {
    assert_int_equal(in_child(print_in_turns), 0);
}

static berth_status call_by_pointer(berth_context *context, const char *name, size_t argument) {
    berth_handle handle = handle_for(context, name);
    berth_function function = NULL;
    assert_ok(berth_handle_function(handle, NULL, &function));
    berth_function_set_timeout(function, 100000000);
    ((int (*)(size_t))function)(argument);
    berth_function_free(function);
    berth_handle_close(handle);
    return berth_function_status(NULL);
}

TEST(an_overrun_of_the_stack_stops_only_the_context) {
    const struct {
        size_t stack_size;
        const char *function;
        size_t size;
    } cases[] = {{0, "overruns", 128},
                 {0, "overruns", 5000},
                 {1 << 20, "overruns", 100000},
                 {1 << 20, "has_a_frame_of", 200 << 20}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        berth_context *context =
            opened_with((berth_context_options){.stack_size = cases[i].stack_size});
        assert_ok(berth_context_checkpoint(context));
        assert_status(try_call(context, cases[i].function, (void *)cases[i].size, NULL),
                      BERTH_CRASHED);
        assert_ok(berth_context_restore(context));
        assert_status(call_by_pointer(context, cases[i].function, cases[i].size), BERTH_CRASHED);
        unload_and_close(context);
        assert_host_works();
    }
}

struct large {
    long words[300];
};

TEST(a_large_argument_reaches_the_other_stack) {
    struct large large;
    for (int i = 0; i < 300; i++)
        large.words[i] = i;
    for (size_t size = 0; size <= 1 << 20; size += 1 << 20) {
        berth_context *context = opened_with((berth_context_options){.stack_size = size});
        berth_handle handle = handle_for(context, "adds");
        berth_function adds = NULL;
        assert_ok(berth_handle_function(handle, NULL, &adds));
        assert_int_equal(((long (*)(struct large, long))adds)(large, 7), 299 * 150 + 7);
        berth_function_free(adds);
        berth_handle_close(handle);
        unload_and_close(context);
    }
}

TEST(its_own_fatal_signals_and_a_timeout_in_libc_stop_it_alone) {
    int code = 0;
    signal(SIGPIPE, SIG_DFL);
    berth_context *context = contained_with(PROCESS, 0);
    assert_true(call(context, "makes_an_unknown_call"));
    assert_ok(berth_context_checkpoint(context));
    assert_status(try_call(context, "writes_to_a_closed_pipe", NULL, &code), BERTH_CRASHED);
    assert_int_equal(code, 128 + SIGPIPE);
    assert_ok(berth_context_restore(context));
    assert_status(try_call(context, "is_woken_fatally", NULL, &code), BERTH_CRASHED);
    assert_int_equal(code, 128 + SIGALRM);
    assert_ok(berth_context_restore(context));
    assert_status(call_by_pointer(context, "matches_for_ever", 0), BERTH_TIMED_OUT);
    unload_and_close(context);
}

TEST(processor_time_is_each_contexts_own) {
    berth_context *busy = contained_with(PROCESS, 0);
    berth_context *idle = contained_with(PROCESS, 0);
    long times[2][4];
    assert_int_equal(call(idle, "counts_rings") + call(busy, "burns_on_a_thread"), 0);
    call_with(busy, "tells_its_time", times[0]);
    call_with(idle, "tells_its_time", times[1]);
    for (size_t way = 0; way < 4; way++)
        assert_in_range(times[0][way] - times[1][way], 150, 30000);
    unload_and_close(busy);
    unload_and_close(idle);
}

TEST(a_timer_of_processor_time_does_not_count_a_neighbours) {
    berth_context *busy = contained_with(PROCESS, 0);
    berth_context *idle = contained_with(PROCESS, 0);
    assert_int_equal(call(idle, "sets_timers_of_processor_time"), 0);
    assert_int_equal(call(busy, "burns_on_a_thread"), 0);
    assert_int_equal(call(idle, "counts_rings"), 0);
    assert_int_equal(call(idle, "spins_until_both_ring"), 0);
    assert_int_equal(call(idle, "polls_a_silent_timer"), 0);
    unload_and_close(busy);
    unload_and_close(idle);
}

TEST(a_restore_brings_back_a_signal_descriptor_that_the_job_has_moved) {
    berth_context *context = contained_with(PROCESS, 0);
    assert_int_equal(call(context, "opens_a_signal_descriptor_above_a_gap"), 0);
    assert_ok(berth_context_checkpoint(context));
    assert_int_equal(call(context, "keeps_only_a_copy_of_it"), 0);
    assert_ok(berth_context_restore(context));
    assert_int_equal(call(context, "reads_a_signal_from_it"), SIGUSR1);
    unload_and_close(context);
}

TEST(a_limit_on_descriptors_counts_the_contexts_own) {
    berth_context *contexts[] = {contained_with(PROCESS, 0), contained_with(PROCESS, 0)};
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(call(contexts[i], "opens_up_to_its_limit"), 17);
    long given = open("/dev/null", O_WRONLY);
    assert_ok(berth_context_give_descriptor(contexts[0], (int)given));
    assert_int_equal(call_with(contexts[0], "closes", (void *)given), 0);
    for (size_t i = 0; i < 2; i++)
        unload_and_close(contexts[i]);
}

TEST(a_number_that_it_has_closed_goes_to_no_neighbour_and_comes_back_first) {
    berth_context *context = contained_with(PROCESS, 0);
    berth_context *neighbour = contained_with(PROCESS, 0);
    long first = call(context, "opens");
    long passed = call(neighbour, "opens_a_file");
    assert_int_equal(call(context, "opens"), first + 1);
    assert_int_equal(call_with(context, "closes", (void *)first), 0);
    for (int i = 0; i < 100; i++)
        assert_in_range(call(neighbour, "opens_a_file"), 3, FD_SETSIZE - 1);
    int hosts = memfd_create("host", 0);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){2048, limit.rlim_max}), 0);
    assert_in_range(call(neighbour, "opens_a_thousand"), FD_SETSIZE, 2047);
    assert_int_equal(call_with(context, "writes_a_byte_to", (void *)first), -1);
    assert_int_equal(call(context, "opens"), first);
    assert_int_equal(call_with(context, "writes_a_byte_to", (void *)passed), 1);
    assert_string_equal(text_of((int)passed), "x");
    close(hosts);
    unload_and_close(neighbour);
    unload_and_close(context);
    setrlimit(RLIMIT_NOFILE, &limit);
}

TEST(numbers_stay_apart_beside_a_crowded_host_and_within_a_low_limit) {
    berth_context *context = contained_with(PROCESS, 0);
    berth_context *neighbour = contained_with(PROCESS, 0);
    int hosts[400];
    assert_int_equal(call(neighbour, "starts_a_child_under_a_low_limit"), 3);
    assert_ok(berth_context_reset(neighbour));
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++)
        hosts[i] = dup(STDERR_FILENO);
    long first = call(context, "opens");
    assert_int_equal(call_with(context, "closes", (void *)first), 0);
    assert_int_not_equal(call(neighbour, "opens"), first);
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++)
        assert_int_equal(close(hosts[i]), 0);
    unload_and_close(neighbour);
    unload_and_close(context);
}

/* The host opens and closes `count` descriptors, as berth's cache does. Meanwhile the context's
 * closed number stays closed, and is the one that it gets next. */
static void keeps_its_number_while_the_host_opens(int count) {
    berth_context *context = contained_with(PROCESS, 0);
    berth_context *neighbour = contained_with(PROCESS, 0);
    int hosts[200];
    long first = call(context, "opens");
    assert_int_equal(call_with(context, "closes", (void *)first), 0);
    for (int i = 0; i < count; i++)
        assert_in_range(hosts[i] = memfd_create("host", 0), 3, first - 1);
    assert_int_equal(call_with(context, "writes_a_byte_to", (void *)first), -1);
    assert_int_not_equal(call(neighbour, "opens"), first);
    assert_int_equal(call(context, "opens"), first);
    for (int i = 0; i < count; i++)
        assert_int_equal(close(hosts[i]), 0);
    unload_and_close(neighbour);
    unload_and_close(context);
}

TEST(its_numbers_lie_far_from_those_that_the_host_gets_next) {
    int hosts[400];
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, limit.rlim_max}), 0);
    keeps_its_number_while_the_host_opens(200);
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++)
        hosts[i] = dup(STDERR_FILENO);
    keeps_its_number_while_the_host_opens(200);
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++)
        assert_int_equal(close(hosts[i]), 0);
    berth_context *contexts[] = {contained_with(PROCESS, 0), contained_with(PROCESS, 0)};
    assert_in_range(call(contexts[0], "opens"), 256, 1023);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, limit.rlim_max}), 0);
    keeps_its_number_while_the_host_opens(100);
    assert_in_range(call(contexts[0], "opens"), 128, 255);
    setrlimit(RLIMIT_NOFILE, &limit);
    for (size_t i = 0; i < 2; i++)
        unload_and_close(contexts[i]);
}

static atomic_bool stops_flickering;

static void *flicker(void *number) {
    while (!stops_flickering)
        close(fcntl(STDERR_FILENO, F_DUPFD, (int)(long)number));
    return NULL;
}

TEST(dup2_works_while_the_hosts_files_come_and_go_at_that_number) {
    berth_context *context = contained_with(PROCESS, 0);
    long number = fcntl(STDERR_FILENO, F_DUPFD, 32); /* where berth puts its own copies */
    int failures = close((int)number);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, flicker, (void *)number), 0);
    for (int i = 0; i < repeats(20000); i++)
        failures += !call_with(context, "copies_to_and_uses", (void *)number);
    stops_flickering = true;
    pthread_join(thread, NULL);
    assert_int_equal(failures, 0);
    unload_and_close(context);
}

TEST(it_lists_only_its_own_descriptors_by_its_own_numbers) {
    const char *paths[] = {"/proc/self/fd", "/dev/fd/", "/proc/thread-self/fd"};
    berth_context *neighbour = contained_with(PROCESS, 0);
    berth_context *context = contained_with(PROCESS, 0);
    call(neighbour, "opens_a_file");
    int own = call(context, "opens_a_file");
    assert_int_equal(call(context, "moves_its_input_to_900"), 0);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        char names[256];
        char expected[64];
        snprintf(names, sizeof names, "%s", paths[i]);
        snprintf(expected, sizeof expected, ". .. 0 1 2 %d 800 900 ", own);
        assert_int_equal(call_with(context, "lists", names), STDIN_FILENO);
        assert_string_equal(names, expected);
    }
    unload_and_close(neighbour);
    unload_and_close(context);
}

TEST(a_forked_childs_last_thread_runs_its_exit_handlers) {
    berth_context *context = contained_with(PROCESS, 0);
    assert_int_equal(call(context, "forks_on_a_thread_that_then_ends"), 7);
    unload_and_close(context);
}

TEST(it_deletes_only_its_own_keys) {
    berth_context *context = contained_with(PROCESS, 0);
    berth_context *neighbour = contained_with(PROCESS, 0);
    pthread_key_t hosts = 0;
    long neighbours = call(neighbour, "makes_a_key");
    assert_int_equal(pthread_key_create(&hosts, NULL), 0);
    assert_int_equal(call_with(context, "deletes_key", (void *)(long)hosts), EINVAL);
    assert_int_equal(call_with(context, "deletes_key", (void *)neighbours), EINVAL);
    assert_int_equal(call_with(neighbour, "deletes_key", (void *)neighbours), 0);
    assert_int_equal(pthread_key_delete(hosts), 0);
    unload_and_close(neighbour);
    unload_and_close(context);
}

static void *read_a_byte(void *file) {
    char byte = 0;
    return (void *)read(*(int *)file, &byte, 1);
}

TEST(a_stale_id_reaches_no_thread_of_the_hosts) {
    berth_context *context = contained_with(PROCESS, 0);
    pthread_t thread;
    int ends[2];
    void *result = NULL;
    assert_int_equal(pipe(ends) || pthread_create(&thread, NULL, read_a_byte, ends), 0);
    assert_int_equal(call_with(context, "cancels_and_joins", &thread), 2 * ESRCH);
    assert_int_equal(write(ends[1], "x", 1) + pthread_join(thread, &result), 1);
    assert_int_equal((long)result + close(ends[0]) + close(ends[1]), 1);
    unload_and_close(context);
}

TEST(a_program_that_cancels_its_main_thread_leaves_the_hosts_alive) {
    const char *ways[] = {NULL, "worker exits", "main exits"};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        berth_context *context = contained_with(PROCESS, 0);
        int code = -1;
        assert_int_equal(call(context, "cancels_its_caller"), ESRCH);
        berth_status status = berth_context_run(
            context, PROCESS, (const char *[]){"process", ways[i], NULL}, NULL, &code);
        assert_true(status == BERTH_OK || status == BERTH_EXITED);
        assert_int_equal(code, 9);
        pthread_testcancel();
        unload_and_close(context);
    }
}

TEST(its_groups_are_its_own_and_its_childrens) {
    gid_t groups[256];
    int count = getgroups(256, groups);
    bool is_allowed = setgroups((size_t)count, groups) == 0;
    berth_context *context = contained_with(PROCESS, 0);
    assert_int_equal(call(context, "changes_its_groups"), is_allowed ? 0 : EPERM);
    assert_int_equal(getgroups(0, NULL), count);
    unload_and_close(context);
}

static void await_ring(berth_context *context) {
    for (int i = 0; i < 10000 && !call(context, "counts_rings"); i++)
        usleep(1000);
    assert_int_equal(call(context, "counts_rings"), 1);
}

TEST(alarms_and_children_are_each_contexts_own) {
    berth_context *one = contained_with(PROCESS, 0);
    berth_context *other = contained_with(PROCESS, 0);
    assert_int_equal(call(one, "forks") | call(one, "sets_an_alarm") | call(other, "sets_an_alarm"),
                     0);
    assert_int_equal(call(other, "waits"), -ECHILD);
    assert_int_equal(call(one, "waits"), 7);
    await_ring(one);
    await_ring(other);
    unload_and_close(one);
    unload_and_close(other);
}

TEST(a_childs_signal_goes_to_its_parent_while_another_context_starts_children) {
    berth_context *parent = contained_with(PROCESS, 0);
    berth_context *other = contained_with(PROCESS, 0);
    assert_int_equal(call(parent, "forks"), 0);
    assert_int_equal(call(parent, "waits"), 7);
    assert_int_equal(call(other, "keeps_forking"), 0);
    assert_int_equal(call(parent, "is_signalled_by_children"), 0);
    unload_and_close(other);
    unload_and_close(parent);
}

static void *hear_forked_children(void *context) {
    int missed = -1;
    return try_call(context, "is_signalled_by_forked_children", NULL, &missed) || missed ? context
                                                                                         : NULL;
}

TEST(forked_childrens_signals_come_in_time_and_none_merges_with_a_neighbours) {
    berth_context *contexts[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        contexts[i] = contained_with(PROCESS, 0);
        assert_int_equal(pthread_create(&threads[i], NULL, hear_forked_children, contexts[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        void *failed = NULL;
        assert_int_equal(pthread_join(threads[i], &failed), 0);
        assert_null(failed);
        unload_and_close(contexts[i]);
    }
}

static int main_is_held[2];
static int call_is_over[2];

static int hold_parent(void *unused) {
    (void)unused;
    return write(main_is_held[1], "", 1) != 1 || read(call_is_over[0], &(char){0}, 1) != 1;
}

static void *count_while_main_is_held(void *context) {
    int count = -1;
    if (read(main_is_held[0], &(char){0}, 1) == 1)
        try_call(context, "counts_signals_after_a_wait", NULL, &count);
    return write(call_is_over[1], "", 1) == 1 ? (void *)(intptr_t)count : NULL;
}

/* The kernel chooses the main thread for a real signal, though it cannot run in a vfork. */
TEST(a_programs_signal_has_come_after_the_wait_though_the_main_thread_is_held_up) {
    static _Alignas(16) char stack[1 << 16];
    berth_context *context = contained_with(PROCESS, 0);
    pthread_t thread;
    void *count = NULL;
    assert_int_equal(pipe(main_is_held) | pipe(call_is_over), 0);
    assert_int_equal(pthread_create(&thread, NULL, count_while_main_is_held, context), 0);
    pid_t holder = clone(hold_parent, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    assert_int_equal(pthread_join(thread, &count), 0);
    assert_int_equal(waitpid(holder, NULL, 0), holder);
    assert_int_equal((intptr_t)count, 1);
    for (int i = 0; i < 2; i++)
        assert_int_equal(close(main_is_held[i]) | close(call_is_over[i]), 0);
    unload_and_close(context);
}

TEST(a_forked_child_that_kills_its_parent_spares_the_host) {
    berth_context *context = contained_with(PROCESS, 0);
    assert_int_equal(try_call(context, "is_killed_by_its_child", NULL, &(int){0}), BERTH_CRASHED);
    assert_non_null(strstr(berth_error(), "SIGKILL"));
    unload_and_close(context);
}

TEST(a_restore_looks_like_a_fork_and_leaves_nothing_of_the_job) {
    char path[32];
    int file = memfd_create("log", 0);
    berth_context *context = opened_with((berth_context_options){.stack_size = 1 << 20});
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    assert_int_equal(call(context, "seeds") | call_with(context, "opens_a_log", path) |
                         call(context, "sets_an_alarm"),
                     0);
    assert_ok(berth_context_checkpoint(context));
    assert_int_equal(call(context, "notices_a_fork"), 8);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(call(context, "logs") | call_with(context, "finds_secret", path), 0);
        assert_true(call_with(context, "finds_secret", NULL));
        assert_ok(berth_context_restore(context));
        assert_int_equal(call(context, "notices_a_fork"), 15);
        await_ring(context);
    }
    unload_and_close(context);
    assert_string_equal(text_of(file), "job\njob\njob\n");
    close(file);
}

static void restore_pool(berth_context *context, int times) {
    for (int i = 0; i < times; i++) {
        assert_int_equal(call(context, "asks_the_pool"), 2);
        if (i % 100 == 0)
            assert_status(try_call(context, "overruns", (void *)5000, NULL), BERTH_CRASHED);
        assert_ok(berth_context_restore(context));
    }
}

TEST(a_pool_goes_on_after_each_of_many_restores_and_stays_flat) {
    berth_context *context = contained_with(PROCESS, 0);
    assert_int_equal(call(context, "starts_a_pool") + call(context, "asks_the_pool"), 1);
    assert_ok(berth_context_checkpoint(context));
    restore_pool(context, repeats(1000));
    long memory = memory_in_use();
    int descriptors = count_descriptors();
    int threads = count_threads();
    restore_pool(context, repeats(repeats(100000)));
    assert_true(memory_in_use() - memory < 256);
    assert_int_equal(count_descriptors(), descriptors);
    assert_int_equal(count_threads(), threads);
    unload_and_close(context);
    assert_threads(threads - 4);
}

TEST(a_thread_in_the_hosts_code_refuses_the_checkpoint) {
    berth_context *context = contained_with(PROCESS, 0);
    assert_int_equal(call(context, "starts_a_pool") | call(context, "waits_in_the_host"), 0);
    await_arrival();
    assert_status(berth_context_checkpoint(context), BERTH_HELD);
    assert_error("callback");
    open_gate();
    assert_int_equal(call(context, "asks_the_pool"), 1);
    unload_and_close(context);
}

TEST(a_state_keeps_its_modules_and_belongs_to_one_context) {
    berth_checkpoint *states[2];
    berth_handle handle = 0;
    berth_context *context = contained_with(PROCESS, 0);
    berth_context *other = contained_with(PROCESS, 0);
    assert_ok(berth_context_save(context, &states[0]));
    assert_ok(berth_context_load(context, fixture("contexts/counter.so")));
    assert_int_equal(call(context, "next"), 1);
    assert_ok(berth_context_save(context, &states[1]));
    for (int i = 0; i < 3; i++) {
        assert_ok(berth_context_restore_to(context, states[0]));
        assert_status(berth_context_symbol(context, NULL, "next", &handle), BERTH_NOT_FOUND);
        assert_ok(berth_context_restore_to(context, states[1]));
        assert_int_equal(call(context, "next"), 2);
    }
    assert_status(berth_context_restore_to(other, states[0]), BERTH_INVALID);
    assert_ok(berth_context_restore_to(context, states[0]));
    assert_ok(berth_context_reset(context));
    assert_status(berth_context_restore_to(context, states[0]), BERTH_INVALID);
    berth_checkpoint_close(states[0]);
    unload_and_close(context);
    berth_checkpoint_close(states[1]);
    unload_and_close(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(the_host_gives_it_a_folder_an_environment_and_streams),
        PROBED_TEST(a_run_searches_by_the_environment_that_was_given),
        PROBED_TEST(the_hosts_relative_path_is_not_the_contexts),
        PROBED_TEST(bad_options_are_refused_with_the_cause),
        PROBED_TEST(only_the_owner_closes_a_descriptor),
        PROBED_TEST(a_neighbours_stream_or_block_is_not_touched_once_it_has_stopped_or_gone),
        PROBED_TEST(output_keeps_its_order_and_outlives_a_crash),
        PROBED_TEST(an_overrun_of_the_stack_stops_only_the_context),
        PROBED_TEST(a_large_argument_reaches_the_other_stack),
        PROBED_TEST(its_own_fatal_signals_and_a_timeout_in_libc_stop_it_alone),
        PROBED_TEST(processor_time_is_each_contexts_own),
        PROBED_TEST(a_timer_of_processor_time_does_not_count_a_neighbours),
        PROBED_TEST(a_restore_brings_back_a_signal_descriptor_that_the_job_has_moved),
        PROBED_TEST(a_limit_on_descriptors_counts_the_contexts_own),
        PROBED_TEST(a_number_that_it_has_closed_goes_to_no_neighbour_and_comes_back_first),
        PROBED_TEST(numbers_stay_apart_beside_a_crowded_host_and_within_a_low_limit),
        PROBED_TEST(its_numbers_lie_far_from_those_that_the_host_gets_next),
        PROBED_TEST(dup2_works_while_the_hosts_files_come_and_go_at_that_number),
        PROBED_TEST(it_lists_only_its_own_descriptors_by_its_own_numbers),
        PROBED_TEST(a_forked_childs_last_thread_runs_its_exit_handlers),
        PROBED_TEST(it_deletes_only_its_own_keys),
        PROBED_TEST(a_stale_id_reaches_no_thread_of_the_hosts),
        PROBED_TEST(a_program_that_cancels_its_main_thread_leaves_the_hosts_alive),
        PROBED_TEST(its_groups_are_its_own_and_its_childrens),
        PROBED_TEST(alarms_and_children_are_each_contexts_own),
        PROBED_TEST(a_childs_signal_goes_to_its_parent_while_another_context_starts_children),
        PROBED_TEST(forked_childrens_signals_come_in_time_and_none_merges_with_a_neighbours),
        PROBED_TEST(a_programs_signal_has_come_after_the_wait_though_the_main_thread_is_held_up),
        PROBED_TEST(a_forked_child_that_kills_its_parent_spares_the_host),
        PROBED_TEST(a_restore_looks_like_a_fork_and_leaves_nothing_of_the_job),
        PROBED_TEST(a_pool_goes_on_after_each_of_many_restores_and_stays_flat),
        PROBED_TEST(a_thread_in_the_hosts_code_refuses_the_checkpoint),
        PROBED_TEST(a_state_keeps_its_modules_and_belongs_to_one_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
