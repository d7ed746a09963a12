/* Many threads at once, beside a host that uses dlopen itself. tools.bats also runs this
 * under ThreadSanitizer and AddressSanitizer. ROUNDS in the environment makes it longer. */
#include "../fixtures/lifetime/opener.h"
#include "lifetime.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 8
};

static long rounds;
static atomic_bool finished;

/* cmocka's assertions are for the main thread only. */
#define require(condition) require_at(condition, #condition, __LINE__)
static void require_at(bool holds, const char *condition, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: %s; last error: %s\n", line, condition, berth_error());
    abort();
}

static bool is_one_of(berth_status status, berth_status first, berth_status second) {
    return status == BERTH_OK || status == first || status == second;
}

static void *use_dlopen(void *unused) {
    while (!finished) {
        void *library = dlopen(fixture("lifetime/needs_version.so"), RTLD_NOW);
        require(library && invoke(dlsym(library, "version_seen"), NULL) == 3);
        dlclose(library);
    }
    return unused;
}

static void run_threads(void *(*work)(void *)) {
    pthread_t host;
    pthread_t threads[THREADS];
    finished = false;
    assert_int_equal(pthread_create(&host, NULL, use_dlopen, NULL), 0);
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    finished = true;
    pthread_join(host, NULL);
}

/* -1 if the context is unloading or lacks the function. */
static int try_call(berth_context *context, const char *function) {
    berth_handle handle = 0;
    int result = -1;
    berth_status status = berth_context_symbol(context, NULL, function, &handle);
    require(is_one_of(status, BERTH_CLOSED, BERTH_NOT_FOUND));
    require(status || berth_handle_call(handle, invoke, NULL, &result) == BERTH_OK);
    berth_handle_close(handle);
    return result;
}

static void *cycle_own_contexts(void *number) {
    int version = 1 + (int)((uintptr_t)number % 2);
    const char *folder = version == 1 ? "lifetime/v1" : "lifetime/v2";
    for (long round = 0; round < rounds; round++) {
        berth_context *context = NULL;
        require(!berth_context_open(runtime, NULL, &context));
        require(!berth_context_add_path(context, fixture(folder)));
        require(!berth_context_load(context, fixture("lifetime/needs_version.so")));
        require(!berth_context_load(context, fixture("contexts/counter.so")));
        require(try_call(context, "version_seen") == version && try_call(context, "next") == 1);
        if (round % 7 == 0)
            berth_runtime_collect(runtime);
        require(!berth_context_unload(context, -1));
        berth_context_close(context);
    }
    return NULL;
}

TEST(threads_cycle_contexts_of_their_own) {
    run_threads(cycle_own_contexts);
}

TEST(threads_cycle_contexts_without_the_cache) {
    reopen_runtime((berth_runtime_options){.flags = BERTH_RUNTIME_NO_CACHE});
    run_threads(cycle_own_contexts);
}

/* These bring thread-local storage and unwinding, whose tables glibc changes at each load. */
static void *cycle_runtimes(void *number) {
    bool is_cxx = (uintptr_t)number % 2;
    for (long round = 0; round < rounds / 10; round++) {
        berth_context *context = NULL;
        require(!berth_context_open(runtime, NULL, &context));
        require(
            !berth_context_load(context, fixture(is_cxx ? "lifetime/cxx.so" : "lifetime/rust.so")));
        require(is_cxx ? try_call(context, "use_library") == 3
                       : try_call(context, "catch_panic") == 1);
        require(try_call(context, "use_thread_local") == 0);
        require(!berth_context_unload(context, -1));
        berth_context_close(context);
    }
    return NULL;
}

TEST(threads_cycle_cxx_and_rust) {
#ifdef __SANITIZE_THREAD__
    SKIP("ThreadSanitizer misses ld.so's unmapping, and takes modules at one address for one");
#endif
    run_threads(cycle_runtimes);
}

static pthread_barrier_t barrier;
static berth_context *common;
static atomic_int winners;

static void begin_round(void) {
    require(!common || !berth_context_unload(common, -1));
    require(!common || winners == 1);
    berth_context_close(common);
    require(!berth_context_open(runtime, NULL, &common));
    winners = 0;
}

static void *load_the_same(void *number) {
    for (long round = 0; round < rounds / 4; round++) {
        if (!number)
            begin_round();
        pthread_barrier_wait(&barrier);
        berth_status status = berth_context_load(common, fixture("lifetime/needs_version.so"));
        require(status == BERTH_OK || status == BERTH_EXISTS);
        winners += status == BERTH_OK;
        require(status || try_call(common, "version_seen") == 3);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

TEST(of_racing_loads_into_one_context_exactly_one_wins) {
    pthread_barrier_init(&barrier, NULL, THREADS);
    run_threads(load_the_same);
    assert_int_equal(winners, 1);
    unload_and_close(common);
}

/* Other threads may unload it at any moment. */
static berth_context *find_or_open(unsigned *seed) {
    const char *name = (const char *[]){"a", "b", "c", "d"}[rand_r(seed) % 4];
    berth_context *context = NULL;
    while (berth_context_find(runtime, name, &context) != BERTH_OK &&
           berth_context_open(runtime, name, &context) != BERTH_OK) {
    }
    return context;
}

/* Any one call may be refused, but not all of them. */
static atomic_long calls_made;

static void load_and_call(berth_context *context, const char *module, const char *function) {
    require(is_one_of(berth_context_load(context, fixture(module)), BERTH_EXISTS, BERTH_CLOSED));
    calls_made += try_call(context, function) != -1;
}

static void open_from_inside(berth_context *context) {
    berth_handle handle = 0;
    load_and_call(context, "lifetime/opener.so", "absent");
    if (berth_context_symbol(context, NULL, "dl", &handle) != BERTH_OK)
        return;
    const struct dl_functions *dl = berth_handle_enter(handle);
    berth_handle_close(handle);
    void *library = dl->open(fixture("lifetime/needs_version.so"), RTLD_NOW | RTLD_GLOBAL);
    require(library ? invoke(dl->symbol(library, "version"), NULL) == 3 : dl->error() != NULL);
    berth_handle_leave(handle);
}

static void skip_holder(const berth_holder *holder, void *unused) {
    require(*holder->description && !unused);
}

static void skip_module(const berth_module_info *module, void *unused) {
    require(*module->name && *module->path && !unused);
}

static void look_inside(berth_context *context, void *unused) {
    require(!berth_context_holders(context, skip_holder, unused));
    require(!berth_context_modules(context, skip_module, unused));
}

static void do_something(berth_context *context, berth_context *other, int choice) {
    if (choice == 0)
        load_and_call(context, "lifetime/objects.so", "answer");
    else if (choice == 1)
        load_and_call(context, "lifetime/busy.so", "use_key");
    else if (choice == 2)
        load_and_call(context, "lifetime/busy.so", "start_thread");
    else if (choice == 3)
        open_from_inside(context);
    else if (choice == 4)
        berth_context_import(context, other, "objects.so");
    else if (choice == 5)
        require(!berth_runtime_contexts(runtime, look_inside, NULL));
    else if (choice == 6)
        require(is_one_of(berth_context_reset(context), BERTH_HELD, BERTH_CLOSED));
    else if (choice == 7)
        require(is_one_of(berth_context_unload(context, 0), BERTH_HELD, BERTH_HELD));
    else
        berth_runtime_collect(runtime);
}

static void *meddle(void *number) {
    unsigned seed = (unsigned)(uintptr_t)number;
    for (long round = 0; round < rounds; round++) {
        berth_context *context = find_or_open(&seed);
        berth_context *other = find_or_open(&seed);
        for (int step = 0; step < 4; step++)
            do_something(context, other, rand_r(&seed) % 9);
        berth_context_close(other);
        berth_context_close(context);
    }
    return NULL;
}

static void require_gone(berth_context *context, void *unused) {
    require(!berth_context_unload(context, 60000) && !unused);
}

TEST(threads_meddle_with_the_same_contexts) {
    calls_made = 0;
    run_threads(meddle);
    assert_true(calls_made > 0);
    assert_ok(berth_runtime_contexts(runtime, require_gone, NULL));
}

/* Before any timer, whose thread of libc's stays and may keep a stale address on its stack. */
TEST(threads_check_each_others_stacks) {
#ifdef __SANITIZE_THREAD__
    SKIP("ThreadSanitizer holds signals back from waiting threads");
#endif
    reopen_runtime((berth_runtime_options){.flags = BERTH_RUNTIME_CHECK_STACKS});
    long all = rounds;
    rounds /= 30;
    run_threads(cycle_own_contexts);
    rounds = all;
}

static void *keep_signalling(void *unused) {
    while (!finished)
        raise(SIGUSR1);
    return unused;
}

static void *cycle_handlers_and_timers(void *unused) {
    for (long round = 0; round < rounds / 4; round++) {
        berth_context *context = NULL;
        require(!berth_context_open(runtime, NULL, &context));
        require(!berth_context_load(context, fixture("lifetime/signals.so")));
        require(try_call(context, "handle") == 0);
        require(try_call(context, "start_ticks_and_delete_at_exit") == 0);
        usleep((useconds_t)(round % 20 * 100));
        require(!berth_context_unload(context, -1));
        berth_context_close(context);
    }
    return unused;
}

static void host_handler(int number) {
    (void)number;
}

TEST(signals_and_ticks_arrive_during_unloads) {
#ifdef __SANITIZE_THREAD__
    SKIP("ThreadSanitizer crashes on the threads that libc starts for timers");
#endif
    pthread_t signaller;
    signal(SIGUSR1, host_handler);
    finished = false;
    assert_int_equal(pthread_create(&signaller, NULL, keep_signalling, NULL), 0);
    run_threads(cycle_handlers_and_timers);
    pthread_join(signaller, NULL);
    assert_true(signal(SIGUSR1, SIG_DFL) == host_handler);
}

/* A lock of berth's that stayed taken in the child would hang it. */
static void *fork_or_cycle(void *number) {
    if (number)
        return cycle_own_contexts(number);
    for (long round = 0; round < rounds / 10; round++) {
        berth_context *context = NULL;
        int status = -1;
        pid_t child = fork();
        if (child == 0)
            _exit(berth_context_open(runtime, NULL, &context) || berth_context_unload(context, 0));
        require(waitpid(child, &status, 0) == child && status == 0);
    }
    return NULL;
}

TEST(a_child_that_is_forked_amid_loads_can_use_berth) {
#if defined __SANITIZE_THREAD__ || defined __SANITIZE_ADDRESS__
    SKIP("the sanitizers' allocators may stay locked in the child");
#endif
    run_threads(fork_or_cycle);
}

static int pass_at_once(void) {
    return 0;
}

static int stand_at_gate(void) {
    wait_at_gate();
    return 0;
}

static void *reset_on_thread(void *context) {
    return (void *)(intptr_t)berth_context_reset(context);
}

static void close_the_runtime(void) {
    berth_runtime_close(runtime);
}

TEST(an_unload_does_not_wait_for_a_reset_which_then_finishes_it) {
    pthread_t thread;
    callback = pass_at_once;
    berth_context *context = context_with("lifetime/slow_start.so");
    callback = stand_at_gate;
    assert_int_equal(pthread_create(&thread, NULL, reset_on_thread, context), 0);
    await_arrival();
    assert_int_equal(in_child(close_the_runtime), 0);
    assert_held(context, "reset in progress");
    assert_int_equal(berth_context_state(context), BERTH_STATE_UNLOADING);
    open_gate_and_join(thread);
    assert_int_equal(berth_context_state(context), BERTH_STATE_GONE);
    berth_context_close(context);
}

__attribute__((constructor)) static void read_rounds(void) {
    const char *wanted = getenv("ROUNDS");
    rounds = wanted ? strtol(wanted, NULL, 10) : repeats(300);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(threads_cycle_contexts_of_their_own),
        PROBED_TEST(threads_cycle_contexts_without_the_cache),
        PROBED_TEST(threads_cycle_cxx_and_rust),
        PROBED_TEST(of_racing_loads_into_one_context_exactly_one_wins),
        PROBED_TEST(threads_meddle_with_the_same_contexts),
        PROBED_TEST(threads_check_each_others_stacks),
        PROBED_TEST(signals_and_ticks_arrive_during_unloads),
        PROBED_TEST(an_unload_does_not_wait_for_a_reset_which_then_finishes_it),
        PROBED_TEST(a_child_that_is_forked_amid_loads_can_use_berth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
