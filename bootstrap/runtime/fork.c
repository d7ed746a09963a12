/* Two sets of pthread_atfork handlers. berth's own set repairs its locks and records in the child,
 * which has only the forking thread. The other set calls the handlers that contexts have registered
 * (hooks/fork.c). */
#include "fork.h"

#include "base/lock.h"
#include "base/lock_files.h"
#include "base/macros.h"
#include "base/process.h"
#include "contain/stop/visitors.h"
#include "context/construction.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/members.h"
#include "context/resource.h"
#include "context/stacks.h"
#include "hooks/fork.h"
#include "image/set_cache.h"
#include "signals/lock.h"
#include "signals/mailbox.h"

#include <pthread.h>
#include <unistd.h>

static THREAD_LOCAL pid_t forking_thread; /* its id in the parent */

static void before_fork(void) {
    forking_thread = gettid();
    count_fork();
    lock_files_before_fork();
    lock_before_fork();
}

static void after_fork_in_parent(void) {
    count_fork();
    lock_after_fork_in_parent();
    lock_files_after_fork(false);
}

static void after_fork_in_child(void) {
    struct context *context = NULL;
    lock_after_fork_in_child();
    record_process();
    count_fork();
    lock_files_after_fork(true);
    set_cache_forget_after_fork();
    signals_reset_after_fork();
    arrivals_reset_after_fork();
    stacks_reset_after_fork();
    visitors_reset_after_fork();
    /* The contexts' records may be half changed then, so they cannot be walked. */
    if (lock_was_held_at_fork())
        return;
    TAILQ_FOREACH (context, all_contexts(), in_process) {
        context_forget_other_threads(context);
        members_forget_other_threads(context);
        construction_forget_other_threads(context);
        holds_forget_other_threads(context, forking_thread);
        resources_after_fork(context);
    }
}

/* Handlers that are registered earlier run closer to the fork itself: last before it, and first
 * after it. So berth's own are registered as soon as libberth is loaded. */
static __attribute__((constructor)) void register_own_handlers(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static void finish_in_parent(void) {
    fork_handlers_finish(false);
}

static void finish_in_child(void) {
    fork_handlers_finish(true);
}

void watch_for_fork(void) {
    pthread_atfork(fork_handlers_prepare, finish_in_parent, finish_in_child);
}
