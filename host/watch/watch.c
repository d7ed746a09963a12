/* The worker process of berth run --watch; see supervisor.h.
 *
 * Programs run on the main thread, one version after another. A second thread waits for changes,
 * tries each new version in a runtime of its own, and only then stops the old one. */
#include "watch.h"

#include "app.h"
#include "changes.h"
#include "options.h"
#include "report.h"
#include "stale.h"
#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct version {
    struct app app;
    berth_context *context;
    berth_run_options options;
    bool is_first;
    bool is_process;
    atomic_bool has_returned;
    atomic_bool replaced; /* it has been asked to stop */
    sem_t gone;           /* posted once its context is unloaded */
};

static struct timespec started;
static struct version *next_version;
static sem_t next_is_ready;

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) {
    }
}

static void version_free(struct version *version) {
    if (!version)
        return;
    berth_context_close(version->context);
    app_close(&version->app);
    free(version);
}

/* Gives NULL, having said why, if the settings as they stand name nothing to run. */
static struct version *version_open(const struct options *options, const struct version *before) {
    struct version *version = must(calloc(1, sizeof *version));
    version->app = (struct app){.options = options, .on_input = worker_follow};
    version->is_first = !before;
    sem_init(&version->gone, 0, 0);
    int code = app_open(&version->app, before ? before->app.runtime : NULL);
    if (code == EXIT_NOT_FOUND && !before) {
        worker_end_command(); /* there is no folder to watch */
        exit(code);
    }
    if (!code && !app_choose_program(&version->app)) {
        berth_status status = app_open_context(&version->app, &version->context);
        version->options = app_run_options(&version->app, version->context);
        if (!status)
            return version;
        app_report(&version->app, status);
    }
    version_free(version);
    return NULL;
}

/* Whether the files as they stand would load. None of their code runs. */
static bool passes_trial(const struct options *options, const struct version *current) {
    struct version *trial = version_open(options, current);
    if (!trial)
        return false;
    berth_status status = berth_context_check(trial->context, trial->app.program, &trial->options);
    if (status)
        app_report(&trial->app, status);
    version_free(trial);
    return !status && !has_broken_module(&current->app, current->context, started);
}

static void *request_shutdown(void *context) {
    berth_context_request_shutdown(context);
    return NULL;
}

static struct timespec deadline_after(int milliseconds) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long nanoseconds = time.tv_nsec + milliseconds % 1000 * 1000000L;
    return (struct timespec){time.tv_sec + milliseconds / 1000 + nanoseconds / 1000000000L,
                             nanoseconds % 1000000000L};
}

/* Asks the version to shut down. True if it is gone within unload_timeout. The request runs the
 * program's subscribers, which may block, so it has a thread of its own. */
static bool stop(struct version *version) {
    struct timespec deadline = deadline_after(berth_runtime_unload_timeout(version->app.runtime));
    pthread_t asker;
    version->replaced = true;
    if (pthread_create(&asker, NULL, request_shutdown, version->context) != 0)
        return false;
    while (sem_clockwait(&version->gone, CLOCK_MONOTONIC, &deadline) != 0)
        if (errno != EINTR)
            return false;
    return pthread_join(asker, NULL) == 0;
}

static void print_holder(const berth_holder *holder, void *unused) {
    (void)unused;
    say("%*s%s", 2 + 2 * (int)holder->depth, "", holder->description);
}

/* Ends the version, or else restarts the worker. A running program that has taken no service cannot
 * be asked to stop. It also has nothing in the state store that a restart would lose. */
static void retire(struct version *version) {
    if (version->is_process || (!version->has_returned && !version->replaced &&
                                !berth_context_has_services(version->context)))
        worker_restart();
    if (version->replaced || stop(version))
        return;
    say("the old version has not gone within unload_timeout; it is held by");
    berth_context_holders(version->context, print_holder, NULL);
    worker_restart();
}

static void note_way(const berth_resolution *module, void *version) {
    if (module->route)
        ((struct version *)version)->is_process = strcmp(module->route, "process") == 0;
}

/* Replaces `current`, which may be NULL, if a new version can be opened. Returns whichever is then
 * the latest. */
static struct version *replace(const struct options *options, struct version *current) {
    bool is_loaded = current && berth_context_state(current->context) != BERTH_STATE_GONE;
    if (is_loaded && !passes_trial(options, current)) {
        say("the old version keeps running; waiting for a change");
        return current;
    }
    if (current)
        retire(current);
    struct version *fresh = version_open(options, current);
    if (!fresh) {
        say("waiting for a change");
        return current;
    }
    if (current && has_stale_code(&fresh->app, fresh->context, started))
        worker_restart();
    worker_begin_version(fresh->app.argv[0], berth_runtime_unload_timeout(fresh->app.runtime));
    if (fresh->options.flags & (BERTH_RUN_ALLOW_PROCESS | BERTH_RUN_FORCE_PROCESS))
        berth_context_explain(fresh->context, fresh->app.program, &fresh->options, note_way, fresh);
    version_free(current);
    next_version = fresh;
    sem_post(&next_is_ready);
    return fresh;
}

/* The second thread. It has a current folder of its own, so that a program's chdir does not change
 * what TARGET means. */
static void *follow_changes(void *options) {
    unshare(CLONE_FS);
    for (struct version *current = NULL;; say("%s has changed", changes_wait()))
        current = replace(options, current);
    return NULL;
}

/* The thread starts with all signals blocked, so that they go to the program. */
static bool start_following(const struct options *options) {
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    errno = pthread_create(&thread, &attributes, follow_changes, (void *)options);
    if (errno)
        say("cannot start a thread: %m");
    pthread_attr_destroy(&attributes);
    return errno == 0;
}

/* True if the command should end: after a signal, or a mistake that no change could mend. */
static bool run_version(struct version *version, int *code) {
    const struct app *app = &version->app;
    berth_status status =
        berth_context_run(version->context, app->program, app->argv, &version->options, code);
    version->has_returned = true;
    int failure = status ? app_report(app, status) : 0;
    if (status && status != BERTH_CRASHED)
        *code = failure;
    if (berth_context_shutdown_signal(version->context) || worker_is_being_stopped() ||
        (version->is_first && (status == BERTH_NEEDS_PROCESS || status == BERTH_INVALID)))
        return true;
    berth_context_unload(version->context, 0);
    fflush(stdout);
    if (status)
        say("waiting for a change");
    else if (version->is_process && *code > 128 && sigabbrev_np(*code - 128))
        say("%s ended with status %d, as after SIG%s (%s); waiting for a change", app->argv[0],
            *code, sigabbrev_np(*code - 128), strsignal(*code - 128));
    else if (!version->replaced)
        say("%s ended with status %d; waiting for a change", app->argv[0], *code);
    berth_context_unload(version->context, -1);
    sem_post(&version->gone);
    return false;
}

int command_watch(const struct options *options) {
    supervise();
    clock_gettime(CLOCK_REALTIME, &started);
    sem_init(&next_is_ready, 0, 0);
    int start_folder = open(".", O_PATH | O_CLOEXEC);
    int code = EXIT_BERTH;
    for (bool is_over = !changes_open() || !start_following(options); !is_over;) {
        wait_for(&next_is_ready);
        if (fchdir(start_folder) != 0)
            say("cannot return to the folder that berth was started in: %m");
        is_over = run_version(next_version, &code);
    }
    worker_end_command();
    return code;
}
