/* Calls into a context that exit() can find its way back from. */
#ifndef BERTH_CONTEXT_FRAME_H
#define BERTH_CONTEXT_FRAME_H

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct context;

struct ending {
    int code;
    bool abrupt; /* _exit: no handlers, no flushing */
};

struct frame {
    struct context *context;
    bool restores_mask; /* exit() may come from a signal handler; this costs a system call */
    bool is_run;
    /* May be NULL. Runs on top of exit()'s stack, where the caller's variables still exist. */
    void (*before_jump)(struct frame *frame);
    /* Set for a run that has been handed the process, which _exit() therefore ends. */
    void (*before_process_ends)(struct frame *frame);
    struct ending ending;
    struct frame *outer;
    pid_t process;
    sigjmp_buf jump;
};

/* Calls function(argument). False if exit() ended it; frame->ending then says how. Members of the
 * frame from `outer` on need no value. */
bool frame_call(struct frame *frame, void (*function)(void *), void *argument);
/* The same with a plain frame; the ending is then given by last_ending. */
bool guarded(struct context *context, void (*function)(void *), void *argument);
/* The innermost frame, unless it belongs to the parent of this process. */
struct frame *frame_of_this_process(void);
struct frame *innermost_frame(void);
/* The innermost frame of a run, or NULL. */
struct frame *frame_of_run(void);
/* Whether the calling thread is in a run that has been handed the process. */
bool run_is_final(void);
/* Calls function(argument) as if the thread had no frames, so that exit() ends the process. */
void call_without_frames(void (*function)(void *), void *argument);
/* How the code ended that last made guarded() give false on this thread. */
struct ending last_ending(void);

/* The id of the context that started the calling thread, or 0. */
uint64_t thread_home(void);
void thread_set_home(uint64_t context_id);

#endif
