/* Rows for contained contexts. */
#include "bench.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    CALLS = 1000,
    LIVE = 3000
};

struct library contained_library(const char *file, const char *function) {
    return (struct library){open_runtime("[context]\ncontained = yes\n"), subject_path(file),
                            function, 1};
}

int invoke(void *function, void *unused) {
    (void)unused;
    require(function, "the function");
    return ((int (*)(void))function)();
}

int guarded_call(berth_handle handle) {
    int result = 0;
    require_ok(berth_handle_call(handle, invoke, NULL, &result));
    return result;
}

/* One function, through a handle or else by its address. */
struct job {
    berth_handle handle;
    void *address;
    bool on_two_threads;
};

static void *do_job(void *subject) {
    const struct job *job = subject;
    require((job->handle ? guarded_call(job->handle) : invoke(job->address, NULL)) == 1, "the job");
    return NULL;
}

static void run_job(const void *subject) {
    pthread_t other;
    bool has_other = ((const struct job *)subject)->on_two_threads;
    require(!has_other || pthread_create(&other, NULL, do_job, (void *)subject) == 0, "a thread");
    do_job((void *)subject);
    require(!has_other || pthread_join(other, NULL) == 0, "a thread");
}

/* The peer is global, as CPython's extensions need, and so comes second. */
static bool compare_job(struct goal goal, struct library library, bool on_two_threads) {
    struct job own = {handle_for(&library), NULL, on_two_threads};
    run_job(&own);
    void *handle = dlopen(library.path, RTLD_NOW | RTLD_GLOBAL);
    require(handle, library.path);
    struct job peer = {0, dlsym(handle, library.function), on_two_threads};
    return compare(goal,
                   (struct side[]){{"berth", run_job, &own}, {"dlopen", run_job, &peer}, {0}});
}

bool row_malloc(void) {
    return compare_job((struct goal){1.1, 0.8}, contained_library("mix.so", "mix_run"), false);
}

bool row_malloc_two(void) {
    return compare_job((struct goal){1.1, 0.8}, contained_library("mix.so", "mix_run"), true);
}

bool row_contained_python(void) {
    return compare_job((struct goal){1.05, 1}, contained_library("script.so", "script_run"), false);
}

bool row_contained_sql(void) {
    return compare_job((struct goal){1.05, 1}, contained_library("query.so", "query_run"), false);
}

bool row_system_calls(void) {
    return compare_job((struct goal){1.15, 1.03}, contained_library("files.so", "files_loop"),
                       false);
}

bool row_relative_stat(void) {
    return compare_job((struct goal){1.3}, contained_library("files.so", "files_stat"), false);
}

bool row_contained_cycle(void) {
    struct library keeper = contained_library("keeper.so", "keeper_allocate");
    return compare_cycles((struct goal){3, 1.5}, &keeper);
}

/* This process has no contained context, so each child makes the first. */
static double time_first_load(const void *subject) {
    struct timespec times[2];
    double taken = 0;
    int ends[2];
    require(pipe(ends) == 0, "a pipe");
    pid_t child = fork();
    if (child == 0) {
        clock_gettime(CLOCK_MONOTONIC, &times[0]);
        call_in(context_with(subject), subject);
        clock_gettime(CLOCK_MONOTONIC, &times[1]);
        taken = (double)(times[1].tv_sec - times[0].tv_sec) * 1e9 +
                (double)(times[1].tv_nsec - times[0].tv_nsec);
        _exit(write(ends[1], &taken, sizeof taken) < 0);
    }
    close(ends[1]);
    require(read(ends[0], &taken, sizeof taken) > 0 && waitpid(child, NULL, 0) == child,
            "the first load");
    close(ends[0]);
    return taken;
}

bool row_contained_first(void) {
    struct library keeper = contained_library("keeper.so", "keeper_allocate");
    return compare((struct goal){10, 3},
                   (struct side[]){{"berth", NULL, &keeper, .batch = 1, .report = time_first_load},
                                   {"a process", spawn,
                                    WORDS(subject_path("call"), keeper.path, keeper.function)},
                                   {0}});
}

static void call_guarded(const void *handle) {
    for (unsigned i = 0; i < CALLS; i++)
        require(guarded_call(*(const berth_handle *)handle) > 0, "the call");
}

struct worker {
    int requests[2];
    int answers[2];
};

static void call_worker(const void *subject) {
    const struct worker *worker = subject;
    int number = 0;
    require(write(worker->requests[1], &number, sizeof number) > 0 &&
                read(worker->answers[0], &number, sizeof number) > 0 && number > 0,
            "the worker");
}

static _Noreturn void serve(const struct worker *worker, const struct library *library) {
    void *function = dlsym(dlopen_and_call(library), library->function);
    close(worker->requests[1]);
    for (int number = 0; read(worker->requests[0], &number, sizeof number) > 0;) {
        number = invoke(function, NULL);
        require(write(worker->answers[1], &number, sizeof number) > 0, "the answer");
    }
    _exit(0);
}

bool row_guarded(void) {
    struct library tiny = contained_library("tiny.so", "tiny_next");
    struct worker worker;
    require(pipe(worker.requests) == 0 && pipe(worker.answers) == 0, "pipes");
    if (fork() == 0)
        serve(&worker, &tiny);
    berth_handle handle = handle_for(&tiny);
    return compare((struct goal){100, 300, true},
                   (struct side[]){{"berth", call_guarded, &handle, .operations = CALLS},
                                   {"a worker process", call_worker, &worker},
                                   {0}});
}

bool row_contained_many(void) {
    struct library keeper = contained_library("keeper.so", "keeper_allocate");
    return measure_live((struct goal){150, 80}, &keeper, LIVE);
}
