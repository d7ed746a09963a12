/* Holds the recorded process id and the count of forks, which the fork handlers in runtime/fork.c
 * keep up to date. It also wraps waitpid. */
#include "process.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic pid_t process;

pid_t recorded_process(void) {
    return process;
}

void record_process(void) {
    process = getpid();
}

int process_wait(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return -1;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static atomic_uint forks;

unsigned forks_counted(void) {
    return forks;
}

void count_fork(void) {
    forks++;
}
