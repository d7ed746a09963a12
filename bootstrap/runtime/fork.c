#include "fork.h"

#include "base/lock.h"
#include "base/process.h"
#include "context/construction.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/resource.h"
#include "hooks/common/signal_actions.h"
#include "hooks/fork.h"
#include "image/set_cache.h"

#include <pthread.h>
#include <unistd.h>

static pid_t forking_thread;

static void before_fork(void) {
    fork_handlers_prepare();
    lock();
    forking_thread = gettid();
}

static void after_fork_in_parent(void) {
    unlock();
    fork_handlers_finish(false);
}

static void after_fork_in_child(void) {
    struct context *context = NULL;
    record_process();
    set_cache_forget_after_fork();
    signals_reset_after_fork();
    TAILQ_FOREACH (context, all_contexts(), in_process) {
        construction_forget_waiters(context);
        holds_forget_other_threads(context, forking_thread);
        resources_after_fork(context);
    }
    lock_reset_after_fork();
    fork_handlers_finish(true);
}

void watch_for_fork(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
