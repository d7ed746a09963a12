/* interpreters MODULE EXPRESSION...: evaluates the expressions in parallel, in three CPython
 * interpreters with numpy that share this process. One that crashes is replaced. */
#include <berth.h>
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    INTERPRETERS = 3,
    MEMORY_LIMIT = 1 << 30
};

static berth_runtime *runtime;
static const char *module;
static _Atomic(char **) next_job;
static char **end_of_jobs;

static void check(berth_status status) {
    if (status)
        errx(1, "%s", berth_error());
}

static int print_value(void *address, void *expression) {
    char *(*evaluate)(const char *) = NULL;
    memcpy(&evaluate, &address, sizeof evaluate);
    char *value = evaluate(expression);
    printf("%s = %s\n", (char *)expression, value ? value : "an error");
    berth_free(value);
    return 0;
}

static void do_job(berth_context *context, char *expression) {
    berth_handle handle = 0;
    check(berth_context_symbol(context, NULL, "python_evaluate", &handle));
    berth_status status = berth_handle_call(handle, print_value, expression, NULL);
    if (status)
        warnx("%s: %s", expression, berth_error());
    berth_handle_close(handle);
    if (status)
        check(berth_context_reset(context));
}

static void *work(void *unused) {
    berth_context *context = NULL;
    berth_context_options options = {sizeof options, BERTH_CONTEXT_CONTAINED, NULL, MEMORY_LIMIT};
    check(berth_context_open_with(runtime, &options, &context));
    /* Python's extensions expect to find libpython's symbols. */
    check(berth_context_load_with(context, module, BERTH_LOAD_GLOBAL));
    for (char **job; (job = next_job++) < end_of_jobs;)
        do_job(context, *job);
    check(berth_context_unload(context, 5000));
    berth_context_close(context);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[INTERPRETERS];
    if (argc < 3)
        errx(2, "usage: interpreters MODULE EXPRESSION...");
    module = argv[1];
    next_job = argv + 2;
    end_of_jobs = argv + argc;
    check(berth_runtime_open(NULL, &runtime));
    for (int i = 0; i < INTERPRETERS; i++)
        if (pthread_create(&threads[i], NULL, work, NULL) != 0)
            errx(1, "cannot start a thread");
    for (int i = 0; i < INTERPRETERS; i++)
        pthread_join(threads[i], NULL);
    berth_runtime_close(runtime);
    return 0;
}
