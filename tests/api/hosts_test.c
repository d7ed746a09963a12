/* What a host may do around its loads. Plain dlopen bears each of these too. */
#include "contained.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define GUEST "hosts/guest.so"
#define COUNTER "contexts/counter.so"

enum {
    SMALLEST_STACK = (16 + 32) << 10 /* this program's own thread-local data lies in it too */
};

/* For other threads and processes, where cmocka cannot assert. */
static void require(bool holds) {
    if (!holds) {
        fprintf(stderr, "failed; the last error is: %s\n", berth_error());
        _exit(1);
    }
}

static berth_status try_cycle(const char *path, const char *function, int *result) {
    berth_context *context = NULL;
    berth_handle handle = 0;
    require(!berth_context_open(runtime, NULL, &context));
    berth_status status = berth_context_load(context, path);
    require(status || (!berth_context_symbol(context, NULL, function, &handle) &&
                       !berth_handle_call(handle, invoke, NULL, result)));
    berth_handle_close(handle);
    require(status || !berth_context_unload(context, 5000));
    berth_context_close(context);
    return status;
}

static int cycle(const char *path, const char *function) {
    int result = 0;
    require(!try_cycle(path, function, &result));
    return result;
}

static void count_once(void) {
    require(cycle(fixture(COUNTER), "next") == 1);
}

static void on_thread(void *(*function)(void *), void *argument, size_t stack) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    size_t least = (size_t)PTHREAD_STACK_MIN; /* 128 KiB on aarch64 */
    require(pthread_attr_setstacksize(&attributes, stack > least ? stack : least) == 0);
    require(pthread_create(&thread, &attributes, function, argument) == 0 &&
            pthread_join(thread, NULL) == 0);
    pthread_attr_destroy(&attributes);
}

static atomic_bool stopping;

static void *churn(void *unused) {
    while (!stopping)
        count_once();
    return unused;
}

static void count_in_time(void) {
    alarm(20);
    count_once();
}

TEST(a_child_that_is_forked_amid_loads_can_load) {
    pthread_t thread;
    reopen_runtime((berth_runtime_options){.flags = BERTH_RUNTIME_CHECK_STACKS});
    stopping = false;
    assert_int_equal(pthread_create(&thread, NULL, churn, NULL), 0);
    for (int i = 0; i < 300; i++)
        assert_int_equal(in_child(count_in_time), 0);
    stopping = true;
    pthread_join(thread, NULL);
}

static pthread_mutex_t hosts_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_forking;
static atomic_bool polls_for_lock;

static void take_lock(void) {
    is_forking = true;
    if (!polls_for_lock)
        pthread_mutex_lock(&hosts_lock);
    while (polls_for_lock && pthread_mutex_trylock(&hosts_lock) != 0)
        usleep(100);
}

static void give_lock(void) {
    pthread_mutex_unlock(&hosts_lock);
}

/* Ahead of berth's own handlers, as in a host that opens libberth late. */
static void register_early(void) {
    pthread_atfork(take_lock, give_lock, give_lock);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = register_early;

static void *load_with_lock(void *unused) {
    pthread_mutex_lock(&hosts_lock);
    wait_at_gate();
    while (!is_forking)
        sched_yield();
    count_once();
    give_lock();
    return unused;
}

TEST(a_fork_handler_may_wait_for_a_thread_that_loads) {
    pthread_t thread;
    is_forking = false;
    assert_int_equal(pthread_create(&thread, NULL, load_with_lock, NULL), 0);
    await_arrival();
    open_gate();
    assert_int_equal(in_child(count_in_time), 0);
    pthread_join(thread, NULL);
}

static void fork_once(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    require(waitpid(child, NULL, 0) == child);
}

static void *fork_and_load_with_lock(void *unused) {
    for (int i = 0; i < 60; i++) {
        fork_once();
        pthread_mutex_lock(&hosts_lock);
        count_once();
        give_lock();
    }
    return unused;
}

static void fork_on_three_threads(void) {
    pthread_t threads[3];
    alarm(30);
    for (size_t i = 0; i < 3; i++)
        require(!pthread_create(&threads[i], NULL, fork_and_load_with_lock, NULL));
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

TEST(several_threads_may_fork_and_load_under_the_hosts_lock) {
    assert_int_equal(in_child(fork_on_three_threads), 0);
}

static void fork_with_polling_handler(void) {
    pthread_t thread;
    alarm(20);
    is_forking = false;
    polls_for_lock = true;
    require(!pthread_create(&thread, NULL, load_with_lock, NULL));
    await_arrival();
    open_gate();
    fork_once();
    pthread_join(thread, NULL);
}

TEST(a_fork_handler_may_poll_for_its_lock) {
    assert_int_equal(in_child(fork_with_polling_handler), 0);
}

static void *call_cancelled(void *handle) {
    berth_handle_call(*(berth_handle *)handle, invoke, NULL, NULL);
    return NULL;
}

static void *run_cancelled(void *context) {
    berth_context_run(context, fixture(GUEST), NULL,
                      &(berth_run_options){sizeof(berth_run_options), .entry = "wait_main"}, NULL);
    note("returned");
    return NULL;
}

static void *cycle_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    cycle("libz.so.1", "zlibCompileFlags");
    note("cycled");
    return unused;
}

TEST(a_cancelled_thread_ends_only_in_the_contexts_own_code) {
    berth_context *context = context_with(GUEST);
    berth_handle handle = handle_for(context, "open_while_cancelled");
    on_thread(call_cancelled, &handle, 1 << 20);
    berth_handle_close(handle);
    on_thread(run_cancelled, context, 1 << 20);
    on_thread(cycle_cancelled, NULL, 1 << 20);
    assert_notes("opened cycled");
    unload_and_close(context);
}

static void *load_everything(void *unused) {
    berth_runtime *other = NULL;
    require(cycle(fixture(GUEST), "open_zlib") == 1);
    require(try_cycle("libabsent.so", "", NULL) == BERTH_NOT_FOUND);
    require(!berth_runtime_open(
        &(berth_runtime_options){sizeof(berth_runtime_options), .app_folder = "/"}, &other));
    berth_runtime_close(other);
    return unused;
}

TEST(a_thread_with_the_smallest_stack_can_load) {
    on_thread(load_everything, NULL, SMALLEST_STACK);
}

static void *reset(void *context) {
    require(!berth_context_reset(context));
    return NULL;
}

/* Loads copies of one library, and deletes each before it makes the next. ext4 and XFS then give
 * all of them one inode number. Each must be a new module, and the same one under a new name.
 * With `is_cached`, another context has loaded and unloaded each before. */
static berth_context *context_with_copies(int count, bool is_cached) {
    char folder[] = "/tmp/berth-copies-XXXXXX";
    char path[sizeof folder + 16];
    char renamed[sizeof folder + 16];
    berth_context *context = named_context(NULL, NULL);
    int original = open(fixture("lifetime/nameless.so"), O_RDONLY);
    require(mkdtemp(folder));
    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%d.so", folder, i);
        snprintf(renamed, sizeof renamed, "%s/-%d.so", folder, i);
        int copy = open(path, O_WRONLY | O_CREAT, 0600);
        require(sendfile(copy, original, &(off_t){0}, 1 << 30) > 0 && close(copy) == 0);
        if (is_cached)
            cycle(path, "next");
        require(!berth_context_load(context, path) && rename(path, renamed) == 0);
        require(berth_context_load(context, renamed) == BERTH_EXISTS && unlink(renamed) == 0);
    }
    require(close(original) == 0 && rmdir(folder) == 0);
    return context;
}

TEST(it_can_reset_a_context_of_a_thousand_loads) {
    berth_context *context = context_with_copies(repeats(1000), false);
    assert_int_equal(call(context, "next"), 1);
    /* glibc's dlclose puts two words on the stack for each library. */
    on_thread(reset, context, SMALLEST_STACK + 1000 * 2 * sizeof(void *));
    assert_int_equal(call(context, "next"), 1);
    unload_and_close(context);
}

static void load_copies(void) {
    unload_and_close(context_with_copies(10, false));
    unload_and_close(context_with_copies(10, true));
    require(count_mappings("berth-copies") == 0);
}

static void load_copies_without_generations(void) {
    refuse_system_call(SYS_ioctl, ENOTTY);
    load_copies();
}

TEST(a_new_file_is_not_taken_for_a_deleted_one) {
    assert_int_equal(in_child(load_copies), 0);
    assert_int_equal(in_child(load_copies_without_generations), 0);
}

static void drop_rights(void) {
    berth_context *kept = named_context(NULL, NULL);
    require(!berth_context_load(kept, "libz.so.1"));
    int flags = cycle("libz.so.1", "zlibCompileFlags");
    char secret[] = "/tmp/berth-secret-XXXXXX.so";
    char command[2 * sizeof secret + 4096];
    close(mkstemps(secret, 3));
    snprintf(command, sizeof command, "cat '%s' >%s", fixture(COUNTER), secret);
    require(system(command) == 0 && cycle(secret, "next") == 1 && seteuid(65534) == 0);
    bool is_refused = try_cycle(secret, "next", NULL) == BERTH_BAD_MODULE;
    require(cycle("libz.so.1", "zlibCompileFlags") == flags && !berth_context_reset(kept));
    require(seteuid(0) == 0 && unlink(secret) == 0 && is_refused);
}

TEST(a_host_that_drops_its_rights_loads_what_it_may_still_read) {
    if (geteuid() != 0)
        SKIP("only root can become another user");
    assert_int_equal(in_child(drop_rights), 0);
}

static void *load_after_main(void *main_thread) {
    pthread_join((pthread_t)main_thread, NULL);
    count_once();
    require(cycle(fixture(GUEST), "open_zlib") == 1);
    _exit(7);
}

static void end_main_thread(void) {
    pthread_t thread;
    count_once();
    pthread_create(&thread, NULL, load_after_main, (void *)pthread_self());
    pthread_exit(NULL);
}

TEST(a_host_may_end_its_main_thread) {
    assert_int_equal(in_child(end_main_thread), 7);
}

static void *load_with_own_descriptors(void *unused) {
    require(unshare(CLONE_FILES) == 0);
    wait_at_gate();
    require(cycle(fixture("lifetime/v2/libversion.so"), "version") == 2);
    require(cycle(fixture("lifetime/v1/libversion.so"), "version") == 1);
    return unused;
}

static void unshare_descriptors(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, load_with_own_descriptors, NULL);
    await_arrival();
    require(cycle(fixture("lifetime/v1/libversion.so"), "version") == 1);
    open_gate();
    pthread_join(thread, NULL);
    require(cycle(fixture("lifetime/v2/libversion.so"), "version") == 2);
}

TEST(a_thread_with_descriptors_of_its_own_gets_the_right_module) {
    assert_int_equal(in_child(unshare_descriptors), 0);
}

static void limit_file_sizes(void) {
    static const char source[10000] = "int f;";
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096});
    require(try_cycle(fixture(COUNTER), "next", NULL) == BERTH_LIMIT &&
            strstr(berth_error(), "ulimit -f"));
    require(berth_context_load_bytes(named_context(NULL, NULL), "f.c", source, sizeof source) !=
            BERTH_OK);
}

TEST(a_limit_on_file_sizes_is_an_error_and_no_signal) {
    assert_int_equal(in_child(limit_file_sizes), 0);
}

struct contents {
    char bytes[3 << 20];
    size_t size;
};

static void read_fixture(const char *name, struct contents *out) {
    FILE *file = fopen(fixture(name), "re");
    assert_non_null(file);
    out->size = fread(out->bytes, 1, sizeof out->bytes, file);
    fclose(file);
}

/* In place, and in two halves with a pause between them. */
static _Noreturn void overwrite_for_ever(const char *path, const struct contents versions[2]) {
    for (unsigned turn = 0;; usleep(turn++ * 997 % 9000)) {
        const struct contents *next = &versions[turn % 2];
        size_t half = next->size / 2;
        int file = open(path, O_WRONLY);
        require(write(file, next->bytes, half) > 0 && usleep(300) == 0 &&
                write(file, next->bytes + half, next->size - half) > 0);
        close(file);
    }
}

TEST(a_file_that_is_being_overwritten_loads_whole_or_not_at_all) {
    static struct contents versions[2];
    char path[] = "/tmp/berth-torn-XXXXXX.so";
    int whole = 0;
    read_fixture("hosts/whole.so", &versions[0]);
    read_fixture("hosts/whole-2.so", &versions[1]);
    int file = mkstemps(path, 3);
    assert_true(write(file, versions[0].bytes, versions[0].size) > 0 && close(file) == 0);
    pid_t writer = fork();
    assert_true(writer >= 0);
    if (writer == 0)
        overwrite_for_ever(path, versions);
    int torn = 0;
    for (int i = 0; i < repeats(200) || !whole; i++) {
        int is_whole = 0;
        bool loaded = try_cycle(path, "is_whole", &is_whole) == BERTH_OK;
        whole += loaded && is_whole;
        torn += loaded && !is_whole;
    }
    kill(writer, SIGKILL);
    waitpid(writer, NULL, 0);
    unlink(path);
    assert_int_equal(torn, 0);
}

static void load_with_a_long_tail(void) {
    static struct contents counter;
    char path[] = "/tmp/berth-tail-XXXXXX.so";
    int file = mkstemps(path, 3);
    struct rusage usage;
    read_fixture(COUNTER, &counter);
    require(write(file, counter.bytes, counter.size) > 0 && ftruncate(file, (off_t)3 << 30) == 0 &&
            close(file) == 0);
    int result = cycle(path, "next");
    require(unlink(path) == 0 && result == 1 && getrusage(RUSAGE_SELF, &usage) == 0 &&
            usage.ru_maxrss < 500000);
}

TEST(what_follows_a_module_in_its_file_is_not_copied) {
    assert_int_equal(in_child(load_with_a_long_tail), 0);
}

TEST(static_tls_is_regained_in_any_order) {
    berth_context *live[5] = {0};
    unsigned seed = 1;
    for (int i = 0; i < repeats(2000); i++) {
        berth_context **slot = &live[(size_t)rand_r(&seed) % 5];
        berth_context *fresh = context_with(i % 3 ? "hosts/block.so" : "hosts/block-2.so");
        assert_int_equal(call(fresh, "claim_block"), 1);
        if (*slot)
            unload_and_close(*slot);
        *slot = fresh;
        for (size_t n = 0; n < 5; n++)
            assert_true(!live[n] || call(live[n], "block_is_own"));
    }
    for (size_t n = 0; n < 5; n++)
        unload_and_close(live[n]);
}

TEST(static_tls_that_glibc_has_taken_back_is_not_given_out_twice) {
    berth_context *first = context_with("hosts/block.so");
    Dl_info info;
    assert_true(dladdr(address_of(first, "claim_block"), &info));
    void *outside = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    assert_int_equal(berth_context_unload(first, 0), BERTH_HELD);
    assert_int_equal(dlclose(outside), 0);
    berth_context *second = context_with("hosts/block.so");
    assert_int_equal(call(second, "claim_block"), 1);
    unload_and_close(first);
    berth_context *third = context_with("hosts/block.so");
    assert_int_equal(call(third, "claim_block"), 1);
    assert_true(call(second, "block_is_own"));
    unload_and_close(third);
    unload_and_close(second);
}

TEST(each_instance_gets_the_signals_of_its_own_calls_and_threads) {
    berth_context *contexts[] = {context_with(GUEST), context_with(GUEST), context_with(GUEST)};
    assert_int_equal(
        call(contexts[0], "listen_for_signal") + call(contexts[1], "listen_for_signal"), 0);
    assert_int_equal(call(contexts[0], "signal_twice"), 2);
    assert_int_equal(call(contexts[1], "signal_twice"), 2);
    assert_int_equal(call(contexts[2], "ignore_signal"), 0);
    assert_int_equal(call(contexts[2], "signal_twice"), 0);
    assert_int_equal(call(contexts[0], "signal_twice"), 4);
    for (size_t i = 0; i < 3; i++)
        unload_and_close(contexts[i]);
}

TEST(threads_that_jumped_out_of_a_handler_hold_nothing_once_they_have_ended) {
    berth_context *context = context_with(GUEST);
    assert_int_equal(call(context, "listen_for_signal"), 0);
    assert_int_equal(call(context, "jump_out_on_many_threads"), 1);
    unload_and_close(context);
}

static void *throw_until_stopped(void *function) {
    while (!stopping)
        invoke(function, NULL);
    return NULL;
}

TEST(the_stack_check_bears_a_thread_that_is_throwing) {
    pthread_t thread;
    reopen_runtime((berth_runtime_options){.flags = BERTH_RUNTIME_CHECK_STACKS});
    berth_context *thrower = context_with("hosts/thrower.so");
    stopping = false;
    assert_int_equal(
        pthread_create(&thread, NULL, throw_until_stopped, address_of(thrower, "throw_and_catch")),
        0);
    for (int i = 0; i < repeats(2000); i++)
        count_once();
    stopping = true;
    pthread_join(thread, NULL);
    unload_and_close(thrower);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(a_child_that_is_forked_amid_loads_can_load),
        PROBED_TEST(a_fork_handler_may_wait_for_a_thread_that_loads),
        PROBED_TEST(several_threads_may_fork_and_load_under_the_hosts_lock),
        PROBED_TEST(a_fork_handler_may_poll_for_its_lock),
        PROBED_TEST(a_cancelled_thread_ends_only_in_the_contexts_own_code),
        PROBED_TEST(a_thread_with_the_smallest_stack_can_load),
        PROBED_TEST(it_can_reset_a_context_of_a_thousand_loads),
        PROBED_TEST(a_new_file_is_not_taken_for_a_deleted_one),
        PROBED_TEST(a_host_that_drops_its_rights_loads_what_it_may_still_read),
        PROBED_TEST(a_host_may_end_its_main_thread),
        PROBED_TEST(a_thread_with_descriptors_of_its_own_gets_the_right_module),
        PROBED_TEST(a_limit_on_file_sizes_is_an_error_and_no_signal),
        PROBED_TEST(a_file_that_is_being_overwritten_loads_whole_or_not_at_all),
        PROBED_TEST(what_follows_a_module_in_its_file_is_not_copied),
        PROBED_TEST(static_tls_that_glibc_has_taken_back_is_not_given_out_twice),
        PROBED_TEST(static_tls_is_regained_in_any_order),
        PROBED_TEST(each_instance_gets_the_signals_of_its_own_calls_and_threads),
        PROBED_TEST(threads_that_jumped_out_of_a_handler_hold_nothing_once_they_have_ended),
        PROBED_TEST(the_stack_check_bears_a_thread_that_is_throwing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
