/* libc has started long ago, so this only calls main and exits. */
#include "start.h"

#include "base/macros.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "image/copies.h"
#include "image/hook.h"
#include "image/initializers.h"

#include <errno.h>

static int hook_start_main(int (*main_function)(int, char **, char **)) {
    struct context *context = frame_of_run()->context;
    struct arguments arguments = context->construction.arguments;
    char **environment = libc_environment();
    errno = 0;
    int code = main_function(arguments.count, arguments.words, environment);
    context_exit(context, (struct ending){.code = code});
}

void start_hooks(struct hook_table *table) {
    const struct hook rows[] = {IN_EXECUTABLES("__libc_start_main", hook_start_main)};
    hooks_add(table, rows, COUNT(rows));
}
