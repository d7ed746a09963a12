/* jobs MODULE: evaluates each line of its input in a clean CPython with numpy that has already
 * started. A job has one second, and may crash. */
#include <berth.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static berth_context *context;

static void check(berth_status status) {
    if (status)
        errx(1, "%s", berth_error());
}

static void on_alarm(int number) {
    (void)number;
    berth_context_interrupt(context);
}

struct job {
    const char *expression;
    char *value;
};

static int evaluate(void *address, void *argument) {
    struct job *job = argument;
    char *(*function)(const char *) = NULL;
    memcpy(&function, &address, sizeof function);
    job->value = function(job->expression);
    return 0;
}

/* The value lies in the context's heap, so it is good until the restore, which also frees it. */
static void serve(berth_handle handle, const char *line) {
    struct job job = {line, NULL};
    alarm(1);
    berth_status status = berth_handle_call(handle, evaluate, &job, NULL);
    alarm(0);
    puts(status == BERTH_CLOSED ? "out of time"
         : status               ? berth_error()
         : job.value            ? job.value
                                : "an error");
    fflush(stdout);
    check(berth_context_restore(context));
}

int main(int argc, char **argv) {
    berth_runtime *runtime = NULL;
    berth_context_options options = {sizeof options, BERTH_CONTEXT_CONTAINED, "python", 1 << 30};
    berth_handle handle = 0;
    char *line = NULL;
    if (argc != 2)
        errx(2, "usage: jobs MODULE");
    check(berth_runtime_open(NULL, &runtime));
    check(berth_context_open_with(runtime, &options, &context));
    check(berth_context_load_with(context, argv[1], BERTH_LOAD_GLOBAL));
    check(berth_context_symbol(context, NULL, "python_evaluate", &handle));
    check(berth_handle_call(handle, evaluate, &(struct job){"0", NULL}, NULL));
    check(berth_context_checkpoint(context));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    for (size_t size = 0; getline(&line, &size, stdin) > 0;)
        serve(handle, line);
    free(line);
    berth_handle_close(handle);
    berth_context_close(context);
    berth_runtime_close(runtime);
    return 0;
}
