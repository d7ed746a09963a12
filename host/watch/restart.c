/* Starting afresh when an old version will not go. exec ends its threads, and the process keeps its
 * id; but descriptors, ignored signals and timers would survive, so they are put back first. */
#include "restart.h"

#include "report.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    INHERITED_LIMIT = 1024
};

static struct {
    char **environment;
    sigset_t mask;
    sigset_t ignored;
    bool inherited[INHERITED_LIMIT];
} start;

void restart_prepare(void) {
    size_t count = 0;
    while (environ[count])
        count++;
    start.environment = must(calloc(count + 1, sizeof(char *)));
    memcpy(start.environment, environ, count * sizeof(char *));
    pthread_sigmask(SIG_SETMASK, NULL, &start.mask);
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&start.ignored, number);
    for (int descriptor = 0; descriptor < INHERITED_LIMIT; descriptor++)
        start.inherited[descriptor] = fcntl(descriptor, F_GETFD) == 0;
}

static void restore_descriptors(void) {
    for (int descriptor = 0; descriptor < INHERITED_LIMIT; descriptor++)
        fcntl(descriptor, F_SETFD, start.inherited[descriptor] ? 0 : FD_CLOEXEC);
    close_range(INHERITED_LIMIT, ~0U, CLOSE_RANGE_CLOEXEC);
}

static void restore_signals(void) {
    static const struct itimerval stopped;
    setitimer(ITIMER_REAL, &stopped, NULL);
    setitimer(ITIMER_VIRTUAL, &stopped, NULL);
    setitimer(ITIMER_PROF, &stopped, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&start.ignored, number) ? SIG_IGN : SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &start.mask, NULL);
}

void restart(char **command) {
    say("restarting the process");
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    restore_descriptors();
    restore_signals();
    execve((const char *)getauxval(AT_EXECFN), command, start.environment);
    say("cannot restart: %m");
    _exit(EXIT_BERTH);
}
