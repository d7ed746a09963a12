/* Real libraries are stopped at random moments, by an interrupt or by a crash on another thread.
 * Meanwhile a neighbour with the same library and a thread of the host's go on working. */
#include "../api/contained.h"

#include <locale.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LEAST_ROUNDS = 20,
    USUAL_SECONDS = 4
};

static const char *subject;
static int right_answer;
static atomic_bool is_over;
static atomic_int wrong_answers;

struct job {
    berth_context *context;
    berth_status status;
    int answer;
};

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static struct job load_subject(void) {
    struct job job = {0};
    berth_context_options options = {sizeof options, BERTH_CONTEXT_CONTAINED};
    job.status = berth_context_open_with(runtime, &options, &job.context);
    if (!job.status)
        job.status = berth_context_load_with(job.context, subject, BERTH_LOAD_GLOBAL);
    return job;
}

static void *work(void *argument) {
    struct job *job = argument;
    job->status = try_call(job->context, "work", NULL, &job->answer);
    return NULL;
}

static int undisturbed_answer(void) {
    struct job job = load_subject();
    if (!job.status)
        work(&job);
    if (job.status || berth_context_unload(job.context, 20000)) {
        fprintf(stderr, "%s\n", berth_error());
        job.answer = 0;
    }
    berth_context_close(job.context);
    return job.answer;
}

static void *be_neighbour(void *unused) {
    while (!is_over)
        wrong_answers += undisturbed_answer() != right_answer;
    return unused;
}

static void *be_host(void *unused) {
    for (; !is_over; usleep(100)) {
        char *text = NULL;
        struct tm fields;
        gmtime_r(&(time_t){86400}, &fields);
        freelocale(newlocale(LC_ALL_MASK, "C.UTF-8", NULL));
        wrong_answers +=
            asprintf(&text, "%.1f %d", 0.5, fields.tm_mday) < 0 || strcmp(text, "0.5 2") != 0;
        free(text);
    }
    return unused;
}

static int crash(void *function, void *nowhere) {
    (void)function;
    return *(volatile int *)nowhere;
}

static void stop_once(long delay, bool by_crash) {
    pthread_t worker;
    struct job job = load_subject();
    assert_ok(job.status);
    berth_handle handle = handle_for(job.context, "work");
    assert_int_equal(pthread_create(&worker, NULL, work, &job), 0);
    usleep((useconds_t)delay);
    if (by_crash)
        assert_status(berth_handle_call(handle, crash, NULL, NULL), BERTH_CRASHED);
    else
        assert_ok(berth_context_interrupt(job.context));
    pthread_join(worker, NULL);
    if (job.status)
        assert_int_equal(job.status, by_crash ? BERTH_CRASHED : BERTH_CLOSED);
    else
        assert_int_equal(job.answer, right_answer);
    berth_handle_close(handle);
    assert_ok(berth_context_unload(job.context, 20000));
    berth_context_close(job.context);
}

static void stop_at_random(void **state) {
    const char *seconds = getenv("BERTH_TEST_SECONDS");
    unsigned seed = 1;
    pthread_t neighbour;
    pthread_t host;
    subject = strdup(fixture(*state));
    assert_true((right_answer = undisturbed_answer()) > 0);
    long start = microseconds();
    assert_int_equal(undisturbed_answer(), right_answer);
    long length = microseconds() - start;
    long end = start + 1000000 * (seconds ? strtol(seconds, NULL, 10) : USUAL_SECONDS);
    is_over = false;
    assert_int_equal(pthread_create(&neighbour, NULL, be_neighbour, NULL), 0);
    assert_int_equal(pthread_create(&host, NULL, be_host, NULL), 0);
    int rounds = 0;
    for (; rounds < LEAST_ROUNDS || microseconds() < end; rounds++)
        stop_once(rand_r(&seed) % length, rounds % 2);
    is_over = true;
    pthread_join(neighbour, NULL);
    pthread_join(host, NULL);
    printf("# %d stops\n", rounds);
    assert_int_equal(wrong_answers, 0);
    assert_host_works();
}

#define LIBRARY(name, path)                                                                        \
    { name, stop_at_random, open_runtime, close_runtime, path }

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIBRARY("libxml2", "../real/xml.so"),
        LIBRARY("CPython", "../real/python.so"),
        LIBRARY("Boehm", "../real/collector.so"),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
