/* A **frame** is the record of one call into a context, to which exit() or a stop jumps back. Each
 * thread has a stack of them. */
#ifndef BERTH_CONTEXT_FRAME_H
#define BERTH_CONTEXT_FRAME_H

#include "berth.h"
#include "float_state.h"
#include "glibc/abandoning.h"
#include "glibc/libc_locals.h"
#include "glibc/shelter.h"
#include "glibc/thread_record.h"

#include <locale.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct context;
struct member;
struct visitor;

/* How a call has ended that did not return. */
struct ending {
    int code;
    bool abrupt;  /* _exit: no handlers, no flushing */
    bool is_stop; /* the whole context has stopped; context_check_running says why */
};

/* The thread's state from before a contained frame, which it gets back as it leaves; see
 * contain/stop/visit.c. */
struct thread_state {
    struct context *context; /* of the next contained frame further out */
    struct visitor *visitor;
    struct libc_locals *locals;
    struct thread_record record;
    struct stack_bounds stack;         /* empty unless the frame has left it for the context's */
    struct stack_bounds members_stack; /* the member's `stack`, which a run replaces */
    uint64_t contexts_mask;
    struct float_state floats;
    struct float_state contexts_floats;
    struct stream_locks locks;
    bool has_mask;
    sigset_t mask;
};

/* The value of berth's jumps to a frame. It is not 1, since glibc's cancellation passes that. */
enum {
    FRAME_JUMP = 2
};

struct watch;

struct frame {
    sigjmp_buf jump; /* first, so that it can follow a struct any_call */
    struct context *context;
    bool restores_mask; /* exit() may come from a signal handler; this costs a system call */
    bool is_run;
    /* May be NULL. Runs on top of exit()'s stack, where the caller's variables still exist. */
    void (*before_jump)(struct frame *frame);
    /* Set for a run that has been handed the process, which _exit() therefore ends. */
    void (*before_process_ends)(struct frame *frame);
    bool is_thread;      /* it spans one of the context's own threads */
    bool is_foreign;     /* it calls into another runtime, which exit() must not jump over */
    bool is_handler;     /* it runs a signal handler, on whatever stack that has found */
    bool has_handle;     /* a handle of the context counts the call */
    struct watch *watch; /* may be NULL; see contain/stop/watch.h */

    struct ending ending;
    struct frame *outer;
    struct member *member; /* in a contained context, unless memory has run out */
    pid_t process;
    volatile bool is_waiting;     /* a hook is blocked, with nothing to undo if it never returns */
    volatile bool is_unstoppable; /* it holds a lock of the process's */
    volatile bool can_jump;       /* the call is under way */
    bool is_at_home;              /* the thread is one of the context's own */
    bool is_unfenced;             /* see contain/stop/visit.c */
    bool is_counted;              /* in the context's `threads_running` */
    struct thread_state before;
    struct float_state floats_at_end; /* as the code has left them */
};

/* Makes a plain frame, without the cost of zeroing all of it. */
static inline void frame_init(struct frame *frame, struct context *context) {
    frame->context = context;
    frame->restores_mask = frame->is_run = frame->is_thread = frame->is_foreign = false;
    frame->has_handle = frame->is_handler = false;
    frame->watch = NULL;
    frame->before_jump = frame->before_process_ends = NULL;
}

/* Calls function(argument). False if exit() ended it or the context has stopped; frame->ending then
 * says how. Members of the frame from `outer` on need no value. */
bool frame_call(struct frame *frame, void (*function)(void *), void *argument);
/* The parts of frame_call, for a caller that sets `jump` and makes the call itself. It enters a
 * contained context between these two, and leaves it once the outer frame is innermost again. */
void frame_prepare(struct frame *frame);
void set_innermost_frame(struct frame *frame);
/* Whether the context has stopped; frame->ending then says so. */
bool frame_has_stopped(struct frame *frame);
/* Call it after a jump to the frame, if sigsetjmp has not saved the signal mask. It brings back the
 * mask of frame_note_mask, and notes a stop in frame->ending. */
void frame_land(struct frame *frame);
/* The same as frame_call with a plain frame; the ending is then given by last_ending. */
bool guarded(struct context *context, void (*function)(void *), void *argument);
/* The frame that exit() returns to, which is the innermost. NULL if that is foreign, belongs to the
 * parent of this process, or spans a thread of an ordinary context. */
struct frame *frame_for_exit(void);
struct frame *innermost_frame(void);
/* The innermost frame of a run, or NULL. */
struct frame *frame_of_run(void);
/* Whether the calling thread is in a run that has been handed the process. */
bool run_is_final(void);
/* Calls function(argument) as if the thread had no frames, so that exit() ends the process. */
void call_without_frames(void (*function)(void *), void *argument);
/* The ending of the latest call on this thread for which guarded() gave false. */
struct ending last_ending(void);

/* The id of the context that started the calling thread, or 0. */
uint64_t thread_home(void);
void thread_set_home(uint64_t context_id);
/* The status and the message for a call that has not returned. `what` names the code. */
berth_status ending_fail(const struct context *context, struct ending ending, const char *what);
/* Says that the signal mask is about to differ from `mask`, which a jump is then to bring back. */
void frame_note_mask(const sigset_t *mask);

/* Marks a hook's call that may block for ever, so that the thread can be stopped in it. */
static inline void set_waiting(bool is_waiting) {
    struct frame *frame = innermost_frame();
    if (frame)
        frame->is_waiting = is_waiting;
}

/* Calls a function that the context has given to libc. Only in a contained context is that a frame,
 * so that a crash returns to libc, which then releases its locks. False if it did not return. */
bool call_back_into(struct context *context, void (*function)(void *), void *argument);

/* The signal by which berth gets a thread's attention: to stop it, or to give it one of a contained
 * context's signals. A context's code cannot block it. */
#define STOP_SIGNAL (SIGRTMAX - 4)

#endif
