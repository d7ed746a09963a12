/* Keeps each thread's stack of frames, and makes a call under one: it sets a jump buffer, and calls
 * behind a barrier that stops exceptions. exit.c and contain/stop/ make the jumps. */
#include "frame.h"

#include "arch/calls.h"
#include "base/error.h"
#include "base/macros.h"
#include "base/process.h"
#include "context.h"
#include "glibc/exceptions.h"

#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static THREAD_LOCAL struct {
    struct frame *frame; /* the innermost */
    uint64_t home;
    struct ending ending;
} this_thread;

struct frame *innermost_frame(void) {
    return this_thread.frame;
}

struct ending last_ending(void) {
    return this_thread.ending;
}

uint64_t thread_home(void) {
    return this_thread.home;
}

void thread_set_home(uint64_t context_id) {
    this_thread.home = context_id;
}

struct frame *frame_of_run(void) {
    struct frame *frame = this_thread.frame;
    while (frame && !frame->is_run)
        frame = frame->outer;
    return frame;
}

bool run_is_final(void) {
    const struct frame *run = frame_of_run();
    return run && run->before_process_ends;
}

void call_without_frames(void (*function)(void *), void *argument) {
    struct frame *outer = this_thread.frame;
    this_thread.frame = NULL;
    call_behind_barrier(function, argument);
    this_thread.frame = outer;
}

struct frame *frame_for_exit(void) {
    struct frame *frame = this_thread.frame;
    bool takes_exit =
        frame && !frame->is_foreign && (!frame->is_thread || frame->context->containment);
    return takes_exit && frame->process == getpid() ? frame : NULL;
}

static const struct containment *containment_of(const struct frame *frame) {
    return frame->context ? frame->context->containment : NULL;
}

bool frame_has_stopped(struct frame *frame) {
    if (!frame->context || !frame->context->life.stop)
        return false;
    frame->ending =
        (struct ending){context_stop_code(frame->context), .abrupt = true, .is_stop = true};
    return true;
}

void frame_land(struct frame *frame) {
    frame->can_jump = false;
    if (frame->before.has_mask)
        pthread_sigmask(SIG_SETMASK, &frame->before.mask, NULL);
    frame_has_stopped(frame);
}

/* Having sigsetjmp save the signal mask costs a system call. A contained frame does without, since
 * frame_note_mask saves the mask once it is about to change. */
static OUT_OF_LINE bool call_until_exit(struct frame *frame, void (*function)(void *),
                                        void *argument) {
    if (sigsetjmp(frame->jump, frame->restores_mask && !containment_of(frame))) {
        frame->before.has_mask &= containment_of(frame) != NULL;
        frame_land(frame);
        return false;
    }
    frame->can_jump = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (!frame_has_stopped(frame) && containment_of(frame))
        frame->context->containment->call(frame, function, argument);
    else if (!frame_has_stopped(frame))
        call_behind_barrier(function, argument);
    frame->can_jump = false;
    return !frame_has_stopped(frame);
}

void frame_prepare(struct frame *frame) {
    frame->outer = this_thread.frame;
    frame->process = recorded_process();
    frame->is_waiting = frame->is_unstoppable = frame->can_jump = frame->before.has_mask = false;
}

/* A signal handler may read the innermost frame at any moment, so the compiler must not move other
 * stores past this one. */
void set_innermost_frame(struct frame *frame) {
    atomic_signal_fence(memory_order_seq_cst);
    this_thread.frame = frame;
    atomic_signal_fence(memory_order_seq_cst);
}

static void push_frame(struct frame *frame) {
    frame_prepare(frame);
    if ((frame->is_counted = frame->is_thread))
        frame->context->life.threads_running++;
    if (containment_of(frame))
        frame->context->containment->enter(frame);
    set_innermost_frame(frame);
}

static void pop_frame(void *argument) {
    struct frame *frame = argument;
    set_innermost_frame(frame->outer);
    if (frame->is_counted)
        frame->context->life.threads_running--;
    if (containment_of(frame))
        frame->context->containment->leave(frame);
}

/* The cleanup handler covers cancellation, and popping it also drops any handlers of the module's
 * that exit() has jumped over. */
bool frame_call(struct frame *frame, void (*function)(void *), void *argument) {
    volatile bool returned = false;
    struct exceptions *exceptions = frame->restores_mask ? thread_exceptions() : NULL;
    struct exceptions before = exceptions ? *exceptions : (struct exceptions){0};
    push_frame(frame);
    pthread_cleanup_push(pop_frame, frame);
    returned = call_until_exit(frame, function, argument);
    pthread_cleanup_pop(1);
    /* exit() may have jumped out of a catch block, which leaves its exception in the thread's
     * record. */
    if (exceptions && !returned)
        *exceptions = before;
    return returned;
}

bool guarded(struct context *context, void (*function)(void *), void *argument) {
    struct frame frame;
    frame_init(&frame, context);
    if (frame_call(&frame, function, argument))
        return true;
    this_thread.ending = frame.ending;
    return false;
}

bool call_back_into(struct context *context, void (*function)(void *), void *argument) {
    if (context->containment)
        return guarded(context, function, argument);
    function(argument);
    return true;
}

berth_status ending_fail(const struct context *context, struct ending ending, const char *what) {
    berth_status status = ending.is_stop ? context_check_running(context) : BERTH_OK;
    if (status || ending.is_stop)
        return status ? status : fail(BERTH_CLOSED, "%s was stopped", what);
    return fail(BERTH_EXITED, "%s called exit(%d)", what, ending.code);
}

void frame_note_mask(const sigset_t *mask) {
    for (struct frame *frame = this_thread.frame; frame && !frame->before.has_mask;
         frame = frame->outer) {
        sigemptyset(&frame->before.mask);
        memcpy(&frame->before.mask, mask, NSIG / CHAR_BIT); /* the kernel gives no more */
        sigdelset(&frame->before.mask, STOP_SIGNAL);
        frame->before.has_mask = true;
    }
}
