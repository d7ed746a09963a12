/* Rows for restores after large jobs, for many states, and for threads. */
#include "bench.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

struct model {
    berth_context *context;
    berth_handle job;
};

static int call_with(void *function, void *argument) {
    return ((int (*)(void *))function)(argument);
}

static void call_model(struct model model, const char *name, size_t argument) {
    berth_handle handle = 0;
    int result = 0;
    require_ok(berth_context_symbol(model.context, NULL, name, &handle));
    require_ok(berth_handle_call(handle, call_with, (void *)argument, &result));
    require(result == 1, name);
    berth_handle_close(handle);
}

static struct model model_of(size_t megabytes) {
    struct library library = contained_library("model.so", "model_job");
    struct model model = {context_with(&library)};
    require_ok(berth_context_symbol(model.context, NULL, "model_job", &model.job));
    call_model(model, "model_start", megabytes);
    return model;
}

static void job_and_restore(const void *subject) {
    const struct model *model = subject;
    int result = 0;
    require_ok(berth_handle_call(model->job, call_with, NULL, &result));
    require(result == 1, "the job");
    require_ok(berth_context_restore(model->context));
}

static bool compare_after_sweep(bool writes) {
    struct model models[] = {model_of(400), model_of(400)};
    for (size_t i = 0; i < COUNT(models); i++) {
        require_ok(berth_context_checkpoint(models[i].context));
        job_and_restore(&models[i]);
    }
    call_model(models[0], "model_sweep", writes);
    require_ok(berth_context_restore(models[0].context));
    return compare((struct goal){2, 1.1},
                   (struct side[]){{"after that job", job_and_restore, &models[0]},
                                   {"without it", job_and_restore, &models[1]},
                                   {0}});
}

bool row_restore_after_reading(void) {
    return compare_after_sweep(false);
}
bool row_restore_after_writing(void) {
    return compare_after_sweep(true);
}

bool row_states(void) {
    berth_checkpoint *state = NULL;
    double before = memory_in_use();
    struct model model = model_of(100);
    require_ok(berth_context_save(model.context, &state));
    double one = memory_in_use() - before;
    for (size_t i = 1; i < 100; i++) {
        call_model(model, "model_change", i);
        require_ok(berth_context_save(model.context, &state));
    }
    double all = memory_in_use() - before;
    printf("  %-26s %7.2f MB\n  %-26s %7.2f MB   %.2f x", "100 states", all / 1024, "one state",
           one / 1024, all / one);
    return judge((struct goal){3, 2}, all / one);
}

static void job_in_child(const void *function) {
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(!call_with((void *)function, NULL));
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the forked job");
}

static void serve_forks(const struct server *server, const void *unused) {
    void *library = dlopen(subject_path("model.so"), RTLD_NOW);
    (void)unused;
    require(library && call_with(dlsym(library, "model_start"), (void *)1), "model.so");
    server_repeat(server, job_in_child, dlsym(library, "model_job"));
}

bool row_restore_threads(void) {
    struct server server = server_start(serve_forks, NULL);
    struct model model = model_of(1);
    call_model(model, "model_start_pool", 0);
    require_ok(berth_context_checkpoint(model.context));
    return compare(
        (struct goal){2, 5, true},
        (struct side[]){{"berth", job_and_restore, &model},
                        {"a forked child", ask_server, &server, .operations = SERVER_REPEATS},
                        {0}});
}
