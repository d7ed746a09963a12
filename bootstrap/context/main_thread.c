/* Lets glibc unwind main as for a real pthread_exit, catches the unwinding in a cleanup handler's
 * jump buffer, and then repairs glibc's record of the thread. Joining main polls a flag, since the
 * thread does not really end. */
#include "main_thread.h"

#include "base/clock.h"
#include "base/macros.h"
#include "context.h"
#include "frame.h"
#include "glibc/cancellation.h"
#include "glibc/thread_record.h"
#include "machine.h"
#include "members.h"
#include "resource.h"
#include "threads.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdatomic.h>

enum {
    PAUSE_NS = 500000
};

/* The values of `main_cancellation`. A contained program may cancel its main thread. That thread is
 * the host's, so the request must not outlast the run. */
enum {
    NOT_RUNNING,
    NOT_CANCELLED,
    BEING_CANCELLED,
    CANCELLED
};

static THREAD_LOCAL bool has_exited;

int main_thread_cancel(struct context *context) {
    pthread_t thread = (pthread_t)context->life.main;
    bool is_self = pthread_equal(thread, pthread_self()); /* then the call may not return */
    if (!atomic_compare_exchange_strong(&context->life.main_cancellation, &(int){NOT_CANCELLED},
                                        is_self ? CANCELLED : BEING_CANCELLED))
        return 0;
    int error = pthread_cancel(thread);
    context->life.main_cancellation = CANCELLED;
    return error;
}

/* Takes no more requests to cancel the main thread, after waiting for one that is being made. True
 * if there has been one. */
static bool end_cancellation_requests(struct context *context) {
    int state = context->life.main_cancellation;
    while (state == BEING_CANCELLED ||
           !atomic_compare_exchange_strong(&context->life.main_cancellation, &state, NOT_RUNNING)) {
        sched_yield();
        state = context->life.main_cancellation;
    }
    return state == CANCELLED;
}

void main_thread_drop_cancellation(struct context *context, struct thread_record before) {
    if (end_cancellation_requests(context))
        thread_record_revive(before);
}

void thread_exit(void *result) {
    const struct frame *frame = frame_for_exit();
    if (frame && frame->is_run && thread_home() != frame->context->id && thread_record_prepare()) {
        frame->context->life.main_result = result;
        has_exited = true;
    }
    pthread_exit(result);
}

/* Calls the function. False if that has called pthread_exit or the context has cancelled the
 * thread; its cleanup handlers have then run. */
static bool call_until_end(struct context *context, void (*function)(void *), void *argument) {
    sigjmp_buf ending;
    struct thread_record before =
        thread_record_prepare() ? thread_record_read() : (struct thread_record){0};
    context->life.main = current_thread();
    context->life.main_has_ended = false;
    if (!sigsetjmp(ending, false)) {
        cleanup_register(ending);
        context->life.main_cancellation = NOT_CANCELLED;
        function(argument);
    } else if (!has_exited && context->life.main_cancellation > NOT_CANCELLED) {
        context->life.main_result = PTHREAD_CANCELED;
        has_exited = true;
    } else if (!has_exited) {
        cleanup_go_on(ending); /* the host has cancelled the thread */
    }
    cleanup_unregister(ending);
    bool has_returned = !has_exited;
    if (end_cancellation_requests(context) || has_exited)
        thread_record_revive(before);
    has_exited = false;
    return has_returned;
}

static void pause_in(const struct context *context) {
    set_waiting(true);
    pause_ns(PAUSE_NS);
    set_waiting(false);
    if (context->life.stop && context->containment)
        context->containment->stop((struct context *)context, context->life.stop,
                                   context_stop_code(context));
}

void call_main(struct context *context, void (*function)(void *), void *argument) {
    if (call_until_end(context, function, argument))
        return;
    resources_destroy(context);
    struct member *member = context->containment ? member_of(context) : NULL;
    if (member)
        member->mask = ~(uint64_t)0; /* a thread that has ended takes no signals */
    context->life.main_has_ended = true;
    while (context_has_threads(context) && !context->life.stop)
        pause_in(context);
}

static bool has_passed(clockid_t clock, const struct timespec *deadline) {
    struct timespec now;
    return deadline && clock_gettime(clock, &now) == 0 &&
           (now.tv_sec != deadline->tv_sec ? now.tv_sec > deadline->tv_sec
                                           : now.tv_nsec >= deadline->tv_nsec);
}

int join_outsider(struct context *context, pthread_t thread, void **result, clockid_t clock,
                  const struct timespec *deadline) {
    if ((void *)thread != context->life.main || pthread_equal(thread, pthread_self()))
        return deadline ? pthread_clockjoin_np(thread, result, clock, deadline)
                        : pthread_join(thread, result);
    for (; !context->life.main_has_ended; pause_in(context)) {
        pthread_testcancel();
        if (has_passed(clock, deadline))
            return ETIMEDOUT;
    }
    if (result)
        *result = context->life.main_result;
    return 0;
}
