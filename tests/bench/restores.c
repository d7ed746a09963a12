/* Rows for undoing a job. The job's own time counts on both sides. */
#include "../fixtures/jobs/job.h"
#include "bench.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct work {
    const char *module;
    const char *start;
    const char *job;
    const char *answer;
};

struct worker {
    const struct work *work;
    berth_context *context;
    berth_handle handle;
    void *address; /* of a copy that dlopen has loaded */
};

static int call_job(void *function, void *job) {
    return ((int (*)(struct job *))function)(job);
}

static void job_and_restore(const void *subject) {
    const struct worker *worker = subject;
    struct job job = {worker->work->job};
    require_ok(berth_handle_call(worker->handle, call_job, &job, NULL));
    require(strcmp(job.answer, worker->work->answer) == 0, job.answer);
    require_ok(berth_context_restore(worker->context));
}

static struct worker with_checkpoint(const struct work *work) {
    struct library library = contained_library(work->module, "do_job");
    struct worker worker = {work, context_with(&library)};
    require_ok(berth_context_symbol(worker.context, NULL, "do_job", &worker.handle));
    require_ok(berth_handle_call(worker.handle, call_job, &(struct job){work->start}, NULL));
    require_ok(berth_context_checkpoint(worker.context));
    return worker;
}

static void job_in_child(const void *subject) {
    const struct worker *worker = subject;
    int status = 0;
    struct job job = {worker->work->job};
    pid_t child = fork();
    if (child == 0)
        _exit(call_job(worker->address, &job) || strcmp(job.answer, worker->work->answer) != 0);
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the forked job");
}

void server_repeat(const struct server *server, void (*work)(const void *), const void *subject) {
    close(server->requests[1]);
    for (char byte = 0; read(server->requests[0], &byte, 1) == 1;) {
        for (int i = 0; i < SERVER_REPEATS; i++)
            work(subject);
        require(write(server->answers[1], &byte, 1) == 1, "the answer");
    }
}

struct server server_start(void (*serve)(const struct server *, const void *),
                           const void *subject) {
    struct server server;
    require(pipe(server.requests) == 0 && pipe(server.answers) == 0, "pipes");
    if (fork() == 0) {
        serve(&server, subject);
        _exit(0);
    }
    close(server.answers[1]);
    return server;
}

static void serve_work(const struct server *server, const void *subject) {
    const struct work *work = subject;
    void *handle = dlopen(subject_path(work->module), RTLD_NOW | RTLD_GLOBAL);
    require(handle, work->module);
    struct worker worker = {work, .address = dlsym(handle, "do_job")};
    require(call_job(worker.address, &(struct job){work->start}) == 0, work->start);
    server_repeat(server, job_in_child, &worker);
}

void ask_server(const void *subject) {
    const struct server *server = subject;
    char byte = 0;
    require(write(server->requests[1], &byte, 1) == 1 && read(server->answers[0], &byte, 1) == 1,
            "the server");
}

static bool compare_with_fork(struct goal goal, const struct work *work) {
    struct server server = server_start(serve_work, work);
    struct worker worker = with_checkpoint(work);
    return compare(
        goal, (struct side[]){{"berth", job_and_restore, &worker},
                              {"a forked child", ask_server, &server, .operations = SERVER_REPEATS},
                              {0}});
}

bool row_restore_python(void) {
    static const struct work work = {
        "../tests/fixtures/jobs/python.so", "import numpy; seen = []; a = 0",
        "seen.append(numpy.arange(1000).sum()); a = sum(seen)", "499500"};
    return compare_with_fork((struct goal){10, 20, true}, &work);
}

static struct work database_of(unsigned megabytes) {
    return (struct work){
        "../tests/fixtures/jobs/sqlite.so",
        format(
            "create table t(k integer primary key, n, v); with recursive n(i) as (select 1 union "
            "all select i + 1 from n where i < %u) insert into t select i, 0, randomblob(990) from "
            "n",
            megabytes * 1024),
        "update t set n = n + 1 where k = 5000 returning n", "1"};
}

bool row_restore_sql(void) {
    struct work work = database_of(10);
    return compare_with_fork((struct goal){10, 30, true}, &work);
}

bool row_restore_growth(void) {
    struct work works[] = {database_of(100), database_of(10)};
    struct worker workers[] = {with_checkpoint(&works[0]), with_checkpoint(&works[1])};
    return compare((struct goal){3, 1.2},
                   (struct side[]){{"with 100 MB", job_and_restore, &workers[0]},
                                   {"with 10 MB", job_and_restore, &workers[1]},
                                   {0}});
}
