#include "thread.h"

#include "hooks/hooks.h"

#include <stdlib.h>
#include <unistd.h>

THREAD_LOCAL struct thread this_thread;

static pthread_key_t end_key;
static bool has_end_key;
static _Atomic pid_t process;

static void thread_ends(void *unused) {
    (void)unused;
    duties_run(NULL);
    keys_end_thread();
    duties_run(NULL);
    error_clear();
    free(this_thread.dl_error);
    free(this_thread.dl_error_shown);
    this_thread = (struct thread){.home = this_thread.home};
    /* Orders all that this thread did before whatever the unloading thread does next. */
    lock();
    unlock();
}

static void create_end_key(void) {
    has_end_key = pthread_key_create(&end_key, thread_ends) == 0;
}

struct thread *thread_self(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!this_thread.watched) {
        pthread_once(&once, create_end_key);
        this_thread.watched = has_end_key && pthread_setspecific(end_key, &this_thread) == 0;
    }
    return &this_thread;
}

pid_t recorded_process(void) {
    return process;
}

void record_process(void) {
    process = getpid();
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
    frame->outer = this_thread.frame;
    frame->process = process;
    this_thread.frame = frame;
    pthread_cleanup_push(pop_frame, frame);
    returned = call_until_exit(frame, function, argument);
    pthread_cleanup_pop(1);
    return returned;
}

bool guarded(struct context *context, void (*function)(void *), void *argument) {
    struct frame frame;
    frame.context = context;
    frame.restores_mask = false;
    frame.run = NULL;
    frame.before_jump = NULL;
    if (frame_call(&frame, function, argument))
        return true;
    this_thread.ending = frame.ending;
    return false;
}
