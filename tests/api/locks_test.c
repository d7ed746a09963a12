/* Record locks belong to a context as they would to a process. */
#include "../fixtures/locks/locker.h"
#include "contained.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/berth-locks-XXXXXX";

static berth_context *instance(int is_contained, const char *name) {
    return is_contained ? contained_with(fixture(name), 0) : context_with(name);
}

static struct locker_request request_for(enum locker_action action, int how, const char *name) {
    struct locker_request request = {action, .how = how};
    snprintf(request.path, sizeof request.path, "%s/%s", folder, name);
    return request;
}

static void make_file(const char *name) {
    assert_int_equal(close(creat(request_for(OPEN, 0, name).path, 0600)), 0);
}

static int ask(berth_context *context, enum locker_action action, int how) {
    struct locker_request request = request_for(action, how, "file");
    return context ? call_with(context, "locker_do", &request) : locker_do(&request);
}

static void lock_in_child(void) {
    int file = open(request_for(OPEN, 0, "file").path, O_RDWR);
    if (fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        _exit(1);
}

static bool is_locked(void) {
    return in_child(lock_in_child) == 1;
}

/* A real process that takes requests. */
static int start_process(void) {
    int ends[2];
    struct locker_request request;
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0) {
        close(ends[1]);
        return ends[0];
    }
    while (read(ends[1], &request, sizeof request) > 0 &&
           write(ends[1], &(int){locker_do(&request)}, sizeof(int)) > 0) {
    }
    _exit(0);
}

static int ask_process(int process, const struct locker_request *request) {
    int result = -1;
    assert_int_equal(write(process, request, sizeof *request), sizeof *request);
    assert_int_equal(read(process, &result, sizeof result), sizeof result);
    return result;
}

static void end_process(int process) {
    shutdown(process, SHUT_RDWR);
    close(process);
    wait(NULL);
}

static struct locker_request random_request(unsigned *seed) {
    static const int lockf_commands[] = {F_ULOCK, F_TLOCK, F_TEST};
    int action = rand_r(seed) % (LOCKER_ACTIONS + 3);
    struct locker_request request = {action < LOCKER_ACTIONS ? (enum locker_action)action : SET,
                                     rand_r(seed) % LOCKER_PLACES,
                                     .how = rand_r(seed) % 3,
                                     .from_position = rand_r(seed) % 2,
                                     .start = rand_r(seed) % 8,
                                     .length = rand_r(seed) % 5 - 1};
    if (request.action == LOCKF)
        request.how = lockf_commands[request.how];
    if (request.action == GET)
        request.how %= 2;
    return request;
}

/* Four processes use one pair of files. The host, two contexts and a process use another. */
TEST(random_calls_give_what_processes_get) {
    enum {
        PLAYERS = 4
    };
    int processes[PLAYERS + 1];
    for (size_t i = 0; i <= PLAYERS; i++)
        processes[i] = start_process();
    berth_context *contexts[] = {instance(false, "locks/locker.so"),
                                 instance(true, "locks/locker.so")};
    const char *names[2][2] = {{"a", "b"}, {"c", "d"}};
    for (size_t i = 0; i < 4; i++)
        make_file(names[i / 2][i % 2]);
    for (unsigned seed = 1, step = 0; step < (unsigned)repeats(30000); step++) {
        struct locker_request request = random_request(&seed);
        int player = rand_r(&seed) % PLAYERS;
        int file = rand_r(&seed) % 2;
        /* No system call replaces a descriptor without dropping the process's locks on its file. */
        if (request.action == REPLACE && player < 2)
            request.action = CLOSE;
        strcpy(request.path, request_for(OPEN, 0, names[0][file]).path); /* NOLINT: same size */
        int expected = ask_process(processes[player], &request);
        strcpy(request.path, request_for(OPEN, 0, names[1][file]).path); /* NOLINT */
        int actual = player < 2    ? call_with(contexts[player], "locker_do", &request)
                     : player == 2 ? locker_do(&request)
                                   : ask_process(processes[PLAYERS], &request);
        if (actual != expected)
            fail_msg("step %u: action %d of player %d gives %d, not %d", step, request.action,
                     player, actual, expected);
    }
    assert_in_range(count_descriptors(), 1, 400);
    for (int place = 0; place < LOCKER_PLACES; place++)
        locker_do(&(struct locker_request){CLOSE, place});
    for (size_t i = 0; i <= PLAYERS; i++)
        end_process(processes[i]);
    unload_and_close(contexts[0]);
    unload_and_close(contexts[1]);
}

TEST(a_contexts_locks_go_with_a_dup2_a_reset_and_an_unload) {
    make_file("file");
    for (int is_contained = 0; is_contained < 2; is_contained++)
        for (int way = 0; way < 3; way++) {
            berth_context *context = instance(is_contained, "locks/locker.so");
            assert_int_equal(ask(context, OPEN, O_RDWR) | ask(context, SET, F_WRLCK), 0);
            assert_true(is_locked());
            if (way == 0)
                assert_int_equal(ask(context, REPLACE, 0), 0);
            else
                assert_ok(way == 1 ? berth_context_reset(context)
                                   : berth_context_unload(context, 0));
            assert_false(is_locked());
            berth_context_close(context);
        }
}

TEST(they_outlast_a_dup2_onto_a_number_that_was_free) {
    make_file("file");
    berth_context *context = instance(false, "locks/locker.so");
    assert_int_equal(ask(context, OPEN, O_RDWR), 0);
    int number = dup(STDERR_FILENO);
    assert_int_equal(close(number) | ask(context, SET, F_WRLCK), 0);
    assert_true(fcntl(number, F_GETFD) >= 0); /* berth has taken it for the lock */
    assert_int_equal(ask(context, BORROW_NUMBER, number), 0);
    assert_true(is_locked());
    assert_int_equal(ask(context, CLOSE, 0), 0);
    assert_false(is_locked());
    unload_and_close(context);
}

TEST(a_contexts_locks_go_with_a_crash_and_a_restore) {
    struct locker_request crash = request_for(SET_AND_CRASH, F_WRLCK, "file");
    berth_context *context = instance(true, "locks/locker.so");
    assert_int_equal(ask(context, OPEN, O_RDWR), 0);
    assert_ok(berth_context_checkpoint(context));
    assert_int_equal(ask(context, SET, F_WRLCK), 0);
    assert_true(is_locked());
    assert_ok(berth_context_restore(context));
    assert_false(is_locked());
    assert_status(try_call(context, "locker_do", &crash, NULL), BERTH_CRASHED);
    assert_false(is_locked());
    unload_and_close(context);
}

TEST(nothing_that_a_context_or_berth_closes_drops_the_hosts_lock) {
    unload_and_close(instance(true, "locks/locker.so"));
    berth_runtime_collect(runtime);
    assert_int_equal(ask(NULL, OPEN, O_RDWR) | ask(NULL, SET, F_RDLCK), 0);
    int descriptors = count_descriptors();
    for (int is_contained = 0; is_contained < 2; is_contained++) {
        berth_context *context = instance(is_contained, "locks/locker.so");
        for (int i = 0; i < repeats(2000); i++)
            assert_int_equal(ask(context, i % 2 ? OPEN : OPEN_STREAM, O_RDONLY) |
                                 ask(context, SET, F_RDLCK) | ask(context, CLOSE, 0),
                             0);
        assert_in_range(count_descriptors(), 1, descriptors + 40);
        assert_int_equal(is_contained && ask(context, OPEN_STREAM, O_RDONLY), 0);
        assert_int_not_equal(berth_context_load(context, request_for(OPEN, 0, "file").path),
                             BERTH_OK);
        unload_and_close(context);
        assert_true(is_locked());
    }
    assert_int_equal(ask(NULL, CLOSE, 0), 0);
    unload_and_close(instance(false, "locks/locker.so"));
    assert_in_range(count_descriptors(), 1, descriptors + 2);
}

static void *open_and_close(void *context) {
    struct locker_request requests[] = {request_for(OPEN, O_RDONLY, "file"), {CLOSE}};
    for (int i = 0; i < repeats(20000); i++)
        try_call(context, "locker_do", &requests[i % 2], NULL);
    return NULL;
}

TEST(nor_does_a_close_just_as_the_host_takes_its_lock) {
    for (int is_contained = 0; is_contained < 2; is_contained++) {
        pthread_t thread;
        berth_context *context = instance(is_contained, "locks/locker.so");
        int witness = open(request_for(OPEN, 0, "file").path, O_RDWR);
        assert_int_equal(ask(NULL, OPEN, O_RDWR) | ask(NULL, SET, F_WRLCK), 0);
        assert_int_equal(ask(context, OPEN, O_RDONLY) | ask(context, CLOSE, 0), 0);
        assert_int_equal(pthread_create(&thread, NULL, open_and_close, context), 0);
        int lost = 0;
        while (pthread_tryjoin_np(thread, NULL) != 0) {
            struct flock lock = {.l_type = F_WRLCK};
            assert_int_equal(ask(NULL, SET, F_UNLCK) | ask(NULL, SET_AND_WAIT, F_WRLCK), 0);
            lost += fcntl(witness, F_OFD_GETLK, &lock) != 0 || lock.l_pid != getpid();
        }
        assert_int_equal(lost, 0);
        assert_int_equal(ask(NULL, CLOSE, 0) | close(witness), 0);
        unload_and_close(context);
    }
}

struct writer {
    berth_context *context;
    const struct store_request *request;
    pthread_t thread;
    int total;
};

static void *write_to_store(void *argument) {
    struct writer *writer = argument;
    if (try_call(writer->context, "store_add", (void *)writer->request, &writer->total))
        writer->total = -1;
    return NULL;
}

/* Two instances of each kind, the host and another process write at once. */
static void assert_no_transaction_is_lost(const char *journal, int count) {
    struct store_request request = {.journal = journal};
    struct writer writers[4];
    int status = 0;
    snprintf(request.path, sizeof request.path, "%s/%s", folder, journal ? journal : "lmdb");
    assert_int_equal(store_add(&request), 0);
    request.count = count;
    pid_t child = fork();
    if (child == 0)
        _exit(store_add(&request) < count);
    for (int i = 0; i < 4; i++)
        writers[i] = (struct writer){instance(i % 2, "locks/stores.so"), &request};
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&writers[i].thread, NULL, write_to_store, &writers[i]), 0);
    int hosts_total = store_add(&request);
    for (int i = 0; i < 4; i++) {
        pthread_join(writers[i].thread, NULL);
        assert_in_range(writers[i].total, count, 6 * count);
        unload_and_close(writers[i].context);
    }
    assert_in_range(hosts_total, count, 6 * count);
    assert_true(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    request.count = 0;
    assert_int_equal(store_add(&request), 6 * count);
}

TEST(sqlite_with_a_rollback_journal_loses_no_transaction) {
    assert_no_transaction_is_lost("delete", 300);
}

TEST(sqlite_with_a_write_ahead_log_loses_no_transaction) {
    assert_no_transaction_is_lost("wal", 300);
}

TEST(lmdb_loses_no_transaction) {
    assert_no_transaction_is_lost(NULL, 20000);
}

static int make_folder(void **state) {
    (void)state;
    return !mkdtemp(folder);
}

static int remove_folder(void **state) {
    char command[64];
    (void)state;
    snprintf(command, sizeof command, "rm -r %s", folder);
    return system(command);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(random_calls_give_what_processes_get),
        RUNTIME_TEST(a_contexts_locks_go_with_a_dup2_a_reset_and_an_unload),
        RUNTIME_TEST(they_outlast_a_dup2_onto_a_number_that_was_free),
        RUNTIME_TEST(a_contexts_locks_go_with_a_crash_and_a_restore),
        RUNTIME_TEST(nothing_that_a_context_or_berth_closes_drops_the_hosts_lock),
        RUNTIME_TEST(nor_does_a_close_just_as_the_host_takes_its_lock),
        RUNTIME_TEST(sqlite_with_a_rollback_journal_loses_no_transaction),
        RUNTIME_TEST(sqlite_with_a_write_ahead_log_loses_no_transaction),
        RUNTIME_TEST(lmdb_loses_no_transaction),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
