/* Starts an ordinary context's threads, each with a hold and inside a frame. A thread may run the
 * context's destructors after its start function has returned, so it cannot remove its own hold.
 * Others learn of its end from a robust mutex. */
#include "threads.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/thread_end.h"
#include "context.h"
#include "frame.h"
#include "glibc/abandoning.h"
#include "glibc/robust_list.h"
#include "holds.h"
#include "image/module.h"
#include "machine.h"
#include "modules.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <threads.h>
#include <unistd.h>

struct started {
    struct hold hold;
    /* Robust, and held by the thread for life: the kernel releases it once the thread has really
     * ended, after all its destructors and before pthread_join returns. */
    pthread_mutex_t life;
    bool is_not_robust;
    bool own_stack;
    void *(*start)(void *);
    void *argument;
};

/* The kernel clears the thread's id, which glibc keeps at the top of the stack, a moment after it
 * has released the mutex. A stack that the context supplied may be unmapped with it, so this waits
 * up to 10 ms for the thread to be gone. */
static void await_kernel(pid_t thread) {
    for (uint64_t start = monotonic_ns();
         tgkill(getpid(), thread, 0) == 0 && monotonic_ns() - start < 10000000;)
        sched_yield();
}

/* qemu-user has no robust mutexes. There a thread has ended once its id is unknown to the
 * kernel. */
static bool has_ended(struct hold *hold) {
    struct started *started = (struct started *)hold;
    if (hold->thread > 0 && started->is_not_robust)
        return tgkill(getpid(), hold->thread, 0) != 0;
    if (hold->thread <= 0 || pthread_mutex_trylock(&started->life) != EOWNERDEAD)
        return false;
    pthread_mutex_consistent(&started->life);
    pthread_mutex_unlock(&started->life);
    pthread_mutex_destroy(&started->life);
    if (started->own_stack)
        await_kernel(hold->thread);
    return true;
}

struct hold *thread_hold_new(enum hold_kind kind, const void *code) {
    struct started *started = calloc(1, sizeof *started);
    if (!started)
        return NULL;
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&started->life, &robust);
    pthread_mutexattr_destroy(&robust);
    started->hold =
        (struct hold){.kind = kind,
                      .what = kind == HOLD_THREAD ? "started" : "started for a notification",
                      .code = code,
                      .has_ended = has_ended};
    return &started->hold;
}

/* Orders all that this thread did before whatever the unloading thread does next. */
static void publish_writes(void) {
    lock();
    unlock();
}

void thread_hold_begin(struct hold *hold, uint64_t context_id) {
    static const struct thread_end publishing = {THREAD_END_MEMORY, publish_writes};
    struct started *started = (struct started *)hold;
    if (!(started->is_not_robust = !robust_list_of_thread()))
        pthread_mutex_lock(&started->life);
    thread_set_home(context_id);
    at_thread_end(&publishing);
    hold->thread = gettid();
}

unsigned context_count_threads(struct context *context, void (*visit)(pid_t thread)) {
    const struct hold *hold = NULL;
    unsigned count = 0;
    lock();
    context_reap_holds_locked(context);
    LIST_FOREACH (hold, &context->holds.list, link) {
        count += hold_is_own_thread(hold) && !hold->is_idle;
        if (visit && hold_is_own_thread(hold) && !hold->is_idle && hold->thread > 0)
            visit(hold->thread);
    }
    unlock();
    return count;
}

bool context_has_threads(struct context *context) {
    return context_count_threads(context, NULL) > 0;
}

bool context_has_real_threads(struct context *context) {
    const struct hold *hold = NULL;
    lock();
    context_reap_holds_locked(context);
    LIST_FOREACH (hold, &context->holds.list, link)
        if (hold_is_own_thread(hold))
            break;
    unlock();
    return hold != NULL;
}

void thread_hold_drop(struct hold *hold) {
    /* This comes first, since a report of holders may be waiting for the id with the lock held. */
    hold->thread = -1;
    lock();
    LIST_REMOVE(hold, link);
    unlock();
    free(hold);
}

/* An ordinary context's thread that has been stopped detaches itself, since nobody is left to join
 * it. */
void thread_run(struct context *context, void (*function)(void *), void *argument) {
    struct frame frame;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, STOP_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    frame_init(&frame, context);
    frame.is_thread = true;
    if (!frame_call(&frame, function, argument) && !context->containment)
        pthread_detach(pthread_self());
}

static void call_start(void *argument) {
    struct started *started = argument;
    started->argument = started->start(started->argument);
}

static void *begin(void *argument) {
    struct started *started = argument;
    thread_hold_begin(&started->hold, started->hold.held->id);
    thread_run(started->hold.held, call_start, started);
    return started->argument;
}

/* Whether the caller supplies the stack. If not, glibc reports one that ends at address 0. */
static bool has_own_stack(const pthread_attr_t *attributes) {
    void *stack = NULL;
    size_t size = 0;
    return attributes && pthread_attr_getstack(attributes, &stack, &size) == 0 &&
           (uintptr_t)stack + size != 0;
}

int thread_start(const struct module *caller, pthread_t *thread, const pthread_attr_t *attributes,
                 struct thread_start start) {
    /* A crash further on would leave a hold for a thread that never starts. */
    probe_stack();
    probe_write(thread);
    if (caller->context->containment)
        return caller->context->containment->start_thread(caller->context, thread, attributes,
                                                          &start);
    struct context *context = context_answering_for(caller, start.shown);
    struct started *started =
        (struct started *)thread_hold_new(HOLD_THREAD, as_address(start.shown));
    if (!started)
        return EAGAIN;
    started->own_stack = has_own_stack(attributes);
    started->start = start.function;
    started->argument = start.argument;
    lock();
    hold_add_locked(context, &started->hold);
    unlock();
    int result = pthread_create(thread, attributes, begin, started);
    if (result != 0)
        thread_hold_drop(&started->hold);
    return result;
}
