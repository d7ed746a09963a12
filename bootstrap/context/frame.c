#include "frame.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "base/process.h"
#include "context.h"
#include "glibc/exceptions.h"

#include <pthread.h>
#include <setjmp.h>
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

struct frame *frame_of_this_process(void) {
    struct frame *frame = this_thread.frame;
    return frame && frame->process == getpid() ? frame : NULL;
}

static __attribute__((noinline)) bool call_until_exit(struct frame *frame, void (*function)(void *),
                                                      void *argument) {
    if (sigsetjmp(frame->jump, frame->restores_mask))
        return false;
    call_behind_barrier(function, argument);
    return true;
}

static void pop_frame(void *frame) {
    this_thread.frame = ((struct frame *)frame)->outer;
}

/* The cleanup handler covers cancellation, and popping it also drops any handlers of the module's
 * that exit() has jumped over. */
bool frame_call(struct frame *frame, void (*function)(void *), void *argument) {
    volatile bool returned = false;
    struct exceptions *exceptions = frame->restores_mask ? thread_exceptions() : NULL;
    struct exceptions before = exceptions ? *exceptions : (struct exceptions){0};
    frame->outer = this_thread.frame;
    frame->process = recorded_process();
    this_thread.frame = frame;
    pthread_cleanup_push(pop_frame, frame);
    returned = call_until_exit(frame, function, argument);
    pthread_cleanup_pop(1);
    /* exit() may have come from a handler of an exception, which has then not ended. */
    if (exceptions && !returned)
        *exceptions = before;
    return returned;
}

bool guarded(struct context *context, void (*function)(void *), void *argument) {
    struct frame frame;
    frame.context = context;
    frame.restores_mask = false;
    frame.is_run = false;
    frame.before_jump = NULL;
    if (frame_call(&frame, function, argument))
        return true;
    this_thread.ending = frame.ending;
    return false;
}
