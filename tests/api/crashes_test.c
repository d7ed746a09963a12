/* A crash or a terminate stops a contained context, and nothing else. */
#include "contained.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FAULTY fixture("contained/faulty.so")

static const struct crash {
    const char *function;
    int signal;
    const char *words;
    const char *module;
} crashes[] = {
    {"bad_pointer", SIGSEGV, "at address 0x8\n  bad_pointer in"},
    {"bad_call", SIGSEGV, "bad_call in"},
    {"bad_strlen", SIGSEGV, "bad_strlen in"},
    {"bad_attributes", SIGSEGV, "bad_attributes in"},
    {"bad_printf", SIGSEGV, "bad_printf in"},
    {"bad_comparison", SIGSEGV, "compare_badly in"},
    {"bad_module_visit", SIGSEGV, "visit_badly in"},
    {"bad_under_file_lock", SIGSEGV, "bad_under_file_lock in"},
    {"aborts", SIGABRT, "aborts in"},
    {"asserts", SIGABRT, "asserts in"},
#ifdef __x86_64__
    {"divides", SIGFPE, "divides in"},
    {"traps", SIGILL, "traps in"},
#else /* where a division by zero gives zero */
    {"traps", SIGTRAP, "traps in"},
#endif
    {"overflows", SIGSEGV, "(stack overflow)"},
    {"frees_twice", SIGABRT, "frees_twice in"},
    {"frees_a_large_block_twice", SIGABRT, "frees_a_large_block_twice in"},
    {"frees_the_middle", SIGABRT, "frees_the_middle in"},
    {"frees_a_global", SIGABRT, "frees_a_global in"},
    {"smashes_the_heap", SIGABRT, "smashes_the_heap in"},
    {"throws", SIGABRT, "throws in", "contained/thrower.so"},
    {"panics", SIGABRT, "rusty.so", "contained/rusty.so"},
};

static void survive(const struct crash *crash, bool on_own_thread) {
    berth_context *context = contained_with(FAULTY, 0);
    int result = 0;
    if (crash->module)
        assert_ok(berth_context_load(context, fixture(crash->module)));
    assert_status(try_call(context, on_own_thread ? "on_own_thread" : crash->function,
                           address_of(context, crash->function), &result),
                  BERTH_CRASHED);
    assert_error(crash->words);
    assert_int_equal(result, 128 + crash->signal);
    assert_status(try_call(context, "next", NULL, NULL), BERTH_CRASHED);
    assert_error(crash->words);
    unload_and_close(context);
    assert_notes("");
    assert_host_works();
}

static void survive_each(bool on_own_thread) {
    berth_context *neighbour = contained_with(FAULTY, 0);
    int threads = count_threads();
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) {
        survive(&crashes[i], on_own_thread);
        assert_int_equal(call(neighbour, "next"), i + 1);
    }
    assert_threads(threads);
    unload_and_close(neighbour);
}

TEST(each_kind_of_crash_in_a_call_stops_only_its_context) {
    survive_each(false);
}

TEST(so_does_each_on_a_thread_of_its_own) {
    survive_each(true);
}

TEST(a_reset_revives_a_stopped_context) {
    berth_context *context = contained_with(FAULTY, 0);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(call(context, "next"), 1);
        assert_status(try_call(context, "smashes_the_heap", NULL, NULL), BERTH_CRASHED);
        assert_ok(berth_context_reset(context));
    }
    assert_notes("");
    unload_and_close(context);
}

TEST(constructors_and_destructors_may_crash) {
    berth_context *context = contained_with(fixture("contexts/counter.so"), 0);
    unload_and_close(context);
    setenv("FAULTY_CONSTRUCTOR", "1", 1);
    context = contained_with(fixture("contexts/counter.so"), 0);
    assert_status(berth_context_load(context, FAULTY), BERTH_CRASHED);
    assert_error("begin in");
    unsetenv("FAULTY_CONSTRUCTOR");
    unload_and_close(context);
    context = contained_with(FAULTY, 0);
    call(context, "spoil_destructor");
    unload_and_close(context);
    assert_notes("destructor");
    assert_host_works();
}

TEST(exit_on_its_own_thread_stops_it) {
    berth_context *context = contained_with(FAULTY, 0);
    int code = 0;
    assert_status(try_call(context, "on_own_thread", address_of(context, "exits"), &code),
                  BERTH_EXITED);
    assert_int_equal(code, 7);
    assert_status(try_call(context, "next", NULL, NULL), BERTH_EXITED);
    unload_and_close(context);
}

TEST(its_own_handler_has_the_first_chance) {
    berth_context *context = contained_with(FAULTY, 0);
    assert_int_equal(call(context, "faults_on_purpose"), 5);
    assert_status(try_call(context, "bad_pointer", NULL, NULL), BERTH_CRASHED);
    unload_and_close(context);
}

static void exit_with_the_signal(int number) {
    _exit(number);
}

static void (*hosts_action)(int);

static void crash_in_the_host(void) {
    signal(SIGSEGV, hosts_action);
    call(contained_with(FAULTY, 0), "next");
    *(volatile int *)(uintptr_t)getpid() = 0;
}

TEST(a_crash_of_the_hosts_goes_to_the_hosts_action) {
    hosts_action = exit_with_the_signal;
    assert_int_equal(in_child(crash_in_the_host), SIGSEGV);
    hosts_action = SIG_DFL;
    assert_int_equal(in_child(crash_in_the_host), 128 + SIGSEGV);
}

struct caller {
    berth_context *context;
    const char *function;
    berth_status status;
    pthread_t thread;
};

static void *make_call(void *argument) {
    struct caller *caller = argument;
    caller->status = try_call(caller->context, caller->function, NULL, NULL);
    return NULL;
}

static void start(struct caller *caller) {
    assert_int_equal(pthread_create(&caller->thread, NULL, make_call, caller), 0);
}

static void terminate_stuck_calls(void) {
    const char *functions[] = {"spins", "spins_in_malloc", "blocks", "deadlocks",
                               "blocks_in_stdio"};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        struct caller caller = {contained_with(FAULTY, 0), functions[i]};
        start(&caller);
        while (!*take_notes())
            usleep(1000);
        assert_status(berth_context_unload(caller.context, 20), BERTH_HELD);
        berth_context_terminate(caller.context, 0);
        pthread_join(caller.thread, NULL);
        assert_status(caller.status, BERTH_CLOSED);
        unload_and_close(caller.context);
        assert_host_works();
    }
}

TEST(terminate_gets_the_host_out_of_a_call_that_spins_or_blocks) {
    terminate_stuck_calls();
}

static void terminate_without_membarrier(void) {
    refuse_system_call(SYS_membarrier, EPERM);
    terminate_stuck_calls();
}

TEST(it_does_so_where_membarrier_is_forbidden) {
    assert_int_equal(in_child(terminate_without_membarrier), 0);
}

struct nested {
    berth_handle outer;
    struct caller inner;
    berth_status status;
};

static int call_the_inner(void *unused, void *inner) {
    (void)unused;
    return make_call(inner) != NULL;
}

static void *call_the_outer(void *argument) {
    struct nested *nested = argument;
    nested->status = berth_handle_call(nested->outer, call_the_inner, &nested->inner, NULL);
    return NULL;
}

TEST(terminate_stops_a_call_that_has_gone_on_into_another_context) {
    berth_context *outer = contained_with(FAULTY, 0);
    struct nested nested = {0, {contained_with(FAULTY, 0), "spins"}};
    assert_ok(berth_context_symbol(outer, NULL, "next", &nested.outer));
    assert_int_equal(pthread_create(&nested.inner.thread, NULL, call_the_outer, &nested), 0);
    while (!*take_notes())
        usleep(1000);
    assert_status(berth_context_terminate(outer, 0), BERTH_HELD);
    assert_ok(berth_context_interrupt(nested.inner.context));
    pthread_join(nested.inner.thread, NULL);
    assert_status(nested.inner.status, BERTH_CLOSED);
    assert_status(nested.status, BERTH_CLOSED);
    berth_handle_close(nested.outer);
    unload_and_close(outer);
    unload_and_close(nested.inner.context);
}

TEST(terminate_ends_the_threads_of_an_ordinary_context) {
    int threads = count_threads();
    berth_context *context = context_with("contained/faulty.so");
    assert_int_equal(call(context, "starts_workers"), 5);
    assert_held(context, "thread");
    assert_ok(berth_context_terminate(context, 10000));
    assert_threads(threads);
    berth_context_close(context);
    assert_host_works();
}

static sem_t has_begun;

static int say_it_has_begun(void) {
    return sem_post(&has_begun);
}

/* By a terminate, by a signal, or by real faults: part of its heap is taken away. */
static berth_status disturb(struct caller *caller, int way) {
    if (way == 0) {
        berth_context_terminate(caller->context, 0);
        return BERTH_CLOSED;
    }
    uintptr_t block = *(uintptr_t *)address_of(caller->context, "first_block");
    if (way == 1)
        pthread_kill(caller->thread, SIGSEGV);
    else
        mprotect((void *)(block & ~0xffffUL), 0x10000, PROT_NONE);
    return BERTH_CRASHED;
}

/* The moments differ from run to run whatever the seed, since the scheduler has its say. */
TEST(real_work_can_be_ended_or_crashed_at_any_moment) {
    unsigned seed = 1;
    callback = say_it_has_begun;
    sem_init(&has_begun, 0, 0);
    unload_and_close(contained_with(fixture("contained/busy.so"), 0));
    assert_host_works();
    int descriptors = count_descriptors();
    for (int i = 0; i < repeats(2000); i++) {
        struct caller caller = {contained_with(fixture("contained/busy.so"), 0), "works"};
        alarm(60);
        start(&caller);
        sem_wait(&has_begun);
        usleep((useconds_t)rand_r(&seed) % 1500);
        berth_status expected = disturb(&caller, i % 3);
        pthread_join(caller.thread, NULL);
        assert_status(caller.status, expected);
        unload_and_close(caller.context);
        assert_host_works();
    }
    assert_int_equal(count_descriptors(), descriptors);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(each_kind_of_crash_in_a_call_stops_only_its_context),
        PROBED_TEST(so_does_each_on_a_thread_of_its_own),
        PROBED_TEST(a_reset_revives_a_stopped_context),
        PROBED_TEST(constructors_and_destructors_may_crash),
        PROBED_TEST(exit_on_its_own_thread_stops_it),
        PROBED_TEST(its_own_handler_has_the_first_chance),
        PROBED_TEST(a_crash_of_the_hosts_goes_to_the_hosts_action),
        PROBED_TEST(terminate_gets_the_host_out_of_a_call_that_spins_or_blocks),
        PROBED_TEST(it_does_so_where_membarrier_is_forbidden),
        PROBED_TEST(terminate_stops_a_call_that_has_gone_on_into_another_context),
        PROBED_TEST(terminate_ends_the_threads_of_an_ordinary_context),
        PROBED_TEST(real_work_can_be_ended_or_crashed_at_any_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
