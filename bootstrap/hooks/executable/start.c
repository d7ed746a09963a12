/* run/run.c runs an executable's constructors, and then jumps to its ELF entry point. The startup
 * code there hands the address of main to this hook. */
#include "start.h"

#include "base/macros.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "context/main_thread.h"
#include "image/hook.h"
#include "image/initializers.h"

#include <errno.h>

struct start {
    struct context *context;
    int (*function)(int, char **, char **);
    int code;
};

static void call_function(void *argument) {
    struct start *start = argument;
    struct arguments arguments = start->context->construction.arguments;
    char **environment = context_environment(start->context);
    errno = 0;
    start->code = start->function(arguments.count, arguments.words, environment);
}

/* libc is initialized already, so this only calls main and exits. */
static int hook_start_main(int (*main_function)(int, char **, char **)) {
    struct start start = {frame_of_run()->context, main_function};
    call_main(start.context, call_function, &start);
    context_exit(start.context, (struct ending){.code = start.code});
}

void start_hooks(struct hook_table *table) {
    const struct hook rows[] = {IN_EXECUTABLES("__libc_start_main", hook_start_main)};
    hooks_add(table, rows, COUNT(rows));
}
