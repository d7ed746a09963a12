/* Seeded sequences of calls to libc give the same results in a contained context as in a process,
 * and leave the host as it was. BERTH_TEST_SECONDS makes each test go on for that long. */
#include "../fixtures/contained/steps.h"
#include "contained.h"
#include "lifetime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEPS fixture("contained/steps.so")

#define PAGE ((size_t)getpagesize())

enum {
    STATES = 6,
    LONGEST_HISTORY = 64
};

static const char *const environment[] = {"PATH=/usr/bin:/bin", "TZ=UTC0", NULL};
static char scratch[] = "/tmp/berth-steps-XXXXXX";
static struct script *scripts; /* the process's, and the context's */
static char *hosts_page;
static int locked_file;

static int begin(void **state) {
    (void)state;
    scripts =
        mmap(NULL, 2 * sizeof *scripts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    hosts_page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!mkdtemp(scratch) || chdir(scratch) != 0)
        return 1;
    locked_file = open("lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return lockf(locked_file, F_TLOCK, 0);
}

static void run_shell(const char *command) {
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
}

static int end(void **state) {
    (void)state;
    run_shell("rm -rf process context lock");
    return chdir("/") || rmdir(scratch);
}

static bool goes_on(unsigned round, unsigned usual) {
    static time_t deadline;
    const char *seconds = getenv("BERTH_TEST_SECONDS");
    if (round == 0 && seconds)
        deadline = time(NULL) + strtol(seconds, NULL, 10);
    if (seconds && time(NULL) >= deadline)
        printf("# %u rounds\n", round);
    return seconds ? time(NULL) < deadline : round < (unsigned)repeats((int)usual);
}

static void open_streams(const char *folder, int streams[3]) {
    char path[64];
    for (int i = 0; i < 3; i++) {
        snprintf(path, sizeof path, "%s/stream%d", folder, i);
        streams[i] = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    }
}

static berth_context *open_context(void) {
    berth_context *context = NULL;
    int streams[3];
    open_streams("context", streams);
    assert_ok(berth_context_open_with(
        runtime,
        &(berth_context_options){sizeof(berth_context_options), BERTH_CONTEXT_CONTAINED,
                                 .folder = "context", .environment = environment,
                                 .streams = streams},
        &context));
    for (int i = 0; i < 3; i++)
        close(streams[i]);
    assert_ok(berth_context_load(context, STEPS));
    return context;
}

static void prepare(struct script *script, unsigned seed, bool is_undoable, enum ending ending) {
    memset(script, 0, sizeof *script);
    script->seed = seed;
    script->steps = is_undoable ? 30 : 120;
    script->is_undoable = is_undoable;
    script->ending = ending;
    script->hosts_page = hosts_page;
}

/* It takes the steps of each seed in turn, and keeps the log of the last. */
static _Noreturn void be_the_process(const unsigned *seeds, size_t count, bool is_undoable,
                                     enum ending ending) {
    int streams[3];
    int (*function)(void *) = NULL;
    void *address = dlsym(dlopen(STEPS, RTLD_NOW), "take_steps");
    memcpy(&function, &address, sizeof function);
    open_streams("process", streams);
    for (int i = 0; i < 3; i++)
        dup2(streams[i], i);
    closefrom(3);
    hosts_page = NULL; /* a real page would leave a hole, which a later mapping might fill */
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    clearenv();
    for (const char *const *each = environment; *each; each++)
        putenv((char *)*each);
    for (size_t i = 0; i < count && (i || chdir("process") == 0); i++) {
        prepare(&scripts[0], seeds[i], is_undoable, i + 1 == count ? ending : BY_RETURN);
        function(&scripts[0]);
    }
    _exit(0);
}

static void run_in_process(const unsigned *seeds, size_t count, bool is_undoable,
                           enum ending ending) {
    int status = 0;
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        be_the_process(seeds, count, is_undoable, ending == BY_CRASH ? ending : BY_RETURN);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status & 0x7f, ending == BY_CRASH ? SIGSEGV : 0);
}

static void *interrupt_when_waiting(void *context) {
    for (int i = 0; i < 300000 && !scripts[1].is_waiting; i++)
        usleep(100);
    berth_context_interrupt(context);
    return NULL;
}

static void compare_logs(unsigned seed) {
    size_t at = 0;
    while (scripts[0].log[at] && scripts[0].log[at] == scripts[1].log[at])
        at++;
    size_t from = at < 200 ? 0 : at - 200;
    if (scripts[0].log[at] != scripts[1].log[at])
        fail_msg("seed %u: a process gives\n%.300s\nand a context\n%.300s\n%s", seed,
                 scripts[0].log + from, scripts[1].log + from, berth_error());
    assert_true(at > 100);
}

static void run_in_context(berth_context *context, unsigned seed, bool is_undoable,
                           enum ending ending) {
    static const berth_status statuses[] = {BERTH_OK, BERTH_CRASHED, BERTH_CLOSED};
    pthread_t watchdog;
    prepare(&scripts[1], seed, is_undoable, ending);
    if (ending == BY_INTERRUPT)
        assert_int_equal(pthread_create(&watchdog, NULL, interrupt_when_waiting, context), 0);
    berth_status status = try_call(context, "take_steps", &scripts[1], NULL);
    if (ending == BY_INTERRUPT)
        pthread_join(watchdog, NULL);
    assert_status(status, statuses[ending]);
    compare_logs(seed);
}

static void describe_signals(FILE *out) {
    struct sigaction action;
    struct itimerval timer;
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0)
            fprintf(out, "%d: %lx %d\n", number, (unsigned long)action.sa_handler,
                    sigismember(&mask, number));
    getitimer(ITIMER_REAL, &timer);
    FILE *timers = fopen("/proc/self/timers", "r");
    fprintf(out, "timers %d %d\n", timerisset(&timer.it_value), timers ? fgetc(timers) : EOF);
    if (timers)
        fclose(timers);
}

static char *describe_host(void) {
    char *text = NULL;
    char folder[256];
    struct rlimit limit;
    struct flock lock = {.l_type = F_WRLCK};
    FILE *out = open_memstream(&text, &(size_t){0});
    for (int number = 0; number < 200; number++)
        if (fcntl(number, F_GETFD) >= 0)
            fprintf(out, "%d: %d at %ld\n", number, fcntl(number, F_GETFD),
                    number > 2 ? lseek(number, 0, SEEK_CUR) : 0);
    describe_signals(out);
    getrlimit(RLIMIT_NOFILE, &limit);
    fcntl(locked_file, F_OFD_GETLK, &lock);
    mode_t mask = umask(0);
    umask(mask);
    fprintf(out, "%s %o %lu, lock %d, children %d, %s %s, rounding %d, page %d\n",
            getcwd(folder, sizeof folder), mask, limit.rlim_cur, lock.l_type,
            waitpid(-1, NULL, WNOHANG), setlocale(LC_ALL, NULL), getenv("TZ"), fegetround(),
            *hosts_page);
    fclose(out);
    return text;
}

static void compare_once(unsigned seed) {
    enum ending ending = (enum ending)(seed % ENDINGS);
    run_shell("rm -rf process context; mkdir process context");
    run_in_process(&seed, 1, false, ending);
    berth_context *context = open_context();
    run_in_context(context, seed, false, ending);
    unload_and_close(context);
    run_shell("diff -r process context");
}

/* The caches fill, and glibc keeps the stacks of a few threads, so those come first. */
TEST(a_context_acts_as_a_process_and_leaves_the_host_as_it_was) {
    int threads = count_threads();
    for (unsigned seed = 0; seed < 9; seed++)
        compare_once(seed);
    char *before = describe_host();
    int mappings = count_mappings("");
    size_t heap = mallinfo2().uordblks;
    for (unsigned round = 0; goes_on(round, 120); round++) {
        compare_once(100 + round);
        char *after = describe_host();
        assert_string_equal(after, before);
        free(after);
    }
    assert_threads(threads);
    assert_in_range(count_mappings(""), 1, mappings + 24);
    assert_in_range(mallinfo2().uordblks, 1, heap + (256 << 10));
    free(before);
}

/* A state is known by the seeds that have led to it, which a process can follow from its start. */
struct state {
    berth_checkpoint *checkpoint;
    unsigned seeds[LONGEST_HISTORY];
    size_t count;
};

static void wander(unsigned seed) {
    struct state states[STATES] = {{NULL}};
    struct state now = {NULL};
    berth_context *context = open_context();
    assert_ok(berth_context_save(context, &states[0].checkpoint));
    for (int move = 0; move < LONGEST_HISTORY; move++) {
        struct state *other = &states[rand_r(&seed) % STATES];
        enum ending ending = rand_r(&seed) % 3 ? BY_RETURN : (enum ending)(rand_r(&seed) % ENDINGS);
        now.seeds[now.count++] = (unsigned)rand_r(&seed);
        run_in_process(now.seeds, now.count, true, ending);
        run_in_context(context, now.seeds[now.count - 1], true, ending);
        if (ending == BY_RETURN && other != states && rand_r(&seed) % 2) {
            berth_checkpoint_close(other->checkpoint);
            *other = now;
            assert_ok(berth_context_save(context, &other->checkpoint));
        } else {
            now = other->checkpoint ? *other : states[0];
            assert_ok(berth_context_restore_to(context, now.checkpoint));
        }
    }
    unload_and_close(context);
    for (int i = 0; i < STATES; i++)
        berth_checkpoint_close(states[i].checkpoint);
}

TEST(any_state_with_its_threads_is_what_a_process_with_that_history_has) {
    int threads = count_threads();
    run_shell("rm -rf process context; mkdir -p process/sub/sub context/sub/sub");
    for (unsigned round = 0; goes_on(round, 12); round++)
        wander(round);
    assert_threads(threads);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_context_acts_as_a_process_and_leaves_the_host_as_it_was),
        RUNTIME_TEST(any_state_with_its_threads_is_what_a_process_with_that_history_has),
    };
    return cmocka_run_group_tests(tests, begin, end);
}
