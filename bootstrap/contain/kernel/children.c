#include "children.h"

#include "base/macros.h"
#include "contain/libc/environment.h"
#include "contain/libc/streams.h"
#include "context/context.h"
#include "context/frame.h"
#include "hooks/common/own_path.h"
#include "image/hook.h"
#include "image/module.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int child_await(pid_t child) {
    int status = 0;
    set_waiting(true);
    long ended = TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    set_waiting(false);
    return ended < 0 ? -1 : status;
}

static int start_shell(struct context *context, const char *command,
                       const posix_spawn_file_actions_t *actions, pid_t *child) {
    char *words[] = {"sh", "-c", "--", (char *)command, NULL};
    return posix_spawn(child, "/bin/sh", actions, NULL, words, environment_of(context));
}

/* Unlike libc's, it leaves SIGINT and SIGQUIT alone meanwhile, since those are the host's too. */
static int hook_system(const struct module *caller, const char *command) {
    pid_t child = 0;
    if (!command)
        return access("/bin/sh", X_OK) == 0;
    int error = start_shell(caller->context, command, NULL, &child);
    errno = error ? error : errno;
    return error ? W_EXITCODE(127, 0) : child_await(child);
}

static int start_at_pipe(struct context *context, const char *command, int end, int number,
                         pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, end, number);
    error = error ? error : start_shell(context, command, &actions, child);
    posix_spawn_file_actions_destroy(&actions);
    close(end);
    return error;
}

/* The pipe is always close-on-exec, which keeps it from later children as popen must. */
static FILE *hook_popen(const struct module *caller, const char *command, const char *mode) {
    bool writes = strchr(mode, 'w');
    int ends[2];
    pid_t child = 0;
    errno = mode[strspn(mode, "rwe")] || writes == (strchr(mode, 'r') != NULL) ? EINVAL : 0;
    if (errno || pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    int error = start_at_pipe(caller->context, command, ends[!writes], !writes, &child);
    FILE *stream = error ? NULL : fdopen(ends[writes], writes ? "w" : "r");
    if (stream)
        return stream_own(caller->context, stream, child);
    close(ends[writes]);
    if (!error)
        child_await(child);
    errno = error ? error : ENOMEM;
    return NULL;
}

static uintptr_t hook_spawnp(const struct wrapped_call *call) {
    char found[PATH_MAX];
    struct wrapped_call by_path = *call;
    by_path.arguments[1] = (uintptr_t)found;
    return find_in_own_path(environment_of(call->caller->context), (const char *)call->arguments[1],
                            found)
               ? hook_wrapped(&by_path)
               : (uintptr_t)errno;
}

void child_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PASSING("system", hook_system),
        PASSING("popen", hook_popen),
        VERSIONED("posix_spawnp", hook_spawnp),
        WRAPPING("pidfd_spawnp", hook_spawnp),
    };
    hooks_add(table, rows, COUNT(rows));
}
