#include "own_threads.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "contain/stop/crashes.h"
#include "contain/stop/stopping.h"
#include "contain/stop/visitors.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <threads.h>
#include <time.h>

struct own_threads {
    struct list joinable;
    bool has_lost_one;
};

static struct own_threads *state_of(const struct context *context) {
    return resource_state(context, &own_thread_resource);
}

static struct list *joinable_of(const struct context *context) {
    return &state_of(context)->joinable;
}

static bool is_joinable(void) {
    pthread_attr_t attributes;
    int state = PTHREAD_CREATE_DETACHED;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    pthread_attr_getdetachstate(&attributes, &state);
    pthread_attr_destroy(&attributes);
    return state == PTHREAD_CREATE_JOINABLE;
}

/* Another thread may be detaching this one meanwhile, and does so before it looks at the list. */
void own_thread_begin(struct context *context) {
    if (locked_push(joinable_of(context), (void *)pthread_self()) && !is_joinable())
        locked_remove(joinable_of(context), (void *)pthread_self());
}

static void join_all(struct context *context) {
    for (void *thread; locked_pop(joinable_of(context), &thread);)
        pthread_join((pthread_t)thread, NULL);
}

static void forget_all(struct context *context) {
    list_free(joinable_of(context));
}

void own_threads_note_loss(struct context *context) {
    state_of(context)->has_lost_one = true;
}

/* A destructor would wait for ever for the lost thread, or for a lock that it had. */
static void skip_destructors_after_loss(struct context *context) {
    if (state_of(context)->has_lost_one)
        context_begin_stop(context, STOPPED_FOR_UNLOAD, 0);
}

static bool has_none(struct context *context) {
    return joinable_of(context)->count == 0;
}

const struct resource own_thread_resource = {RESOURCE_STATE(struct own_threads),
                                             .is_contained = true,
                                             .destroy = skip_destructors_after_loss,
                                             .undo = join_all,
                                             .free = forget_all,
                                             .no_checkpoint =
                                                 "a thread that has ended and is yet to be joined",
                                             .is_idle = has_none,
                                             .after_fork = forget_all};

/* Its id may be a new thread's by now, whose entry is later in the list. Either serves. */
static int forget(const struct module *caller, pthread_t thread, int result) {
    if (result == 0)
        locked_remove(joinable_of(caller->context), (void *)thread);
    return result;
}

/* A thread that was stopped inside pthread_join would leave the other one unjoinable, so it waits
 * in steps, and is stopped between two of them. */
static int hook_join(const struct module *caller, pthread_t thread, void **result) {
    enum {
        STEP_NS = 20000000
    };
    int error = ETIMEDOUT;
    while (error == ETIMEDOUT && !(caller->context->life.stop && innermost_frame())) {
        uint64_t until = monotonic_ns() + STEP_NS;
        error = pthread_clockjoin_np(
            thread, result, CLOCK_MONOTONIC,
            &(struct timespec){(time_t)(until / 1000000000), (long)(until % 1000000000)});
    }
    if (error == ETIMEDOUT)
        context_stop(caller->context, STOPPED_BY_HOST, 0);
    return forget(caller, thread, error);
}

static int hook_thrd_join(const struct module *caller, pthread_t thread, int *result) {
    void *value = NULL;
    if (hook_join(caller, thread, &value) != 0)
        return thrd_error;
    if (result)
        *result = (int)(intptr_t)value;
    return thrd_success;
}

static uintptr_t hook_let_go(const struct wrapped_call *call) {
    return (uintptr_t)forget(call->caller, call->arguments[0], (int)hook_wrapped(call));
}

/* std::thread of a shared libstdc++, which is just the id. */
static void hook_cxx_join(const struct module *caller, pthread_t *thread) {
    if (!*thread || hook_join(caller, *thread, NULL) != 0)
        abort();
    *thread = 0;
}

static void hook_cxx_detach(const struct module *caller, pthread_t *thread) {
    if (!*thread || forget(caller, *thread, pthread_detach(*thread)) != 0)
        abort();
    *thread = 0;
}

/* A crash must not be handled on a stack in the context's own memory. */
static int hook_sigaltstack(const stack_t *wanted, stack_t *old) {
    enum {
        KERNELS_LEAST = 2048
    };
    if (wanted && !(wanted->ss_flags & SS_DISABLE) && wanted->ss_size < KERNELS_LEAST) {
        errno = ENOMEM;
        return -1;
    }
    visitor_ready();
    return sigaltstack(NULL, old);
}

void own_thread_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PASSING("pthread_join", hook_join),
        PASSING("thrd_join", hook_thrd_join),
        WRAPPING("pthread_tryjoin_np", hook_let_go),
        WRAPPING("pthread_timedjoin_np", hook_let_go),
        WRAPPING("pthread_clockjoin_np", hook_let_go),
        WRAPPING("pthread_detach", hook_let_go),
        WRAPPING("thrd_detach", hook_let_go),
        PASSING("_ZNSt6thread4joinEv", hook_cxx_join),
        PASSING("_ZNSt6thread6detachEv", hook_cxx_detach),
        PLAIN("sigaltstack", hook_sigaltstack),
    };
    hooks_add(table, rows, COUNT(rows));
}
