/* What berth knows about the calling thread, and how exit() finds its way back. */
#ifndef BERTH_THREAD_H
#define BERTH_THREAD_H

#include "support.h"

#include <setjmp.h>
#include <sys/types.h>

struct context;

struct ending {
    int code;
    bool abrupt; /* _exit: no handlers, no flushing */
};

/* A call into a context that exit() may end. */
struct frame {
    struct context *context;
    bool restores_mask; /* exit() may come from a signal handler; this costs a system call */
    struct run *run;    /* if this is the frame of a run */
    /* May be NULL. Runs on top of exit()'s stack, where the caller's variables still exist. */
    void (*before_jump)(struct frame *frame);
    struct ending ending;

    struct frame *outer;
    pid_t process;
    sigjmp_buf jump;
};

struct thread {
    struct frame *frame;    /* the innermost */
    uint64_t home;          /* the id of the context that started this thread, or 0 */
    struct ending ending;   /* behind the latest BERTH_EXITED */
    struct duty *duties;    /* thread-local destructors and the like; the latest first */
    struct key_value *keys; /* hooks/keys.c */
    size_t key_capacity;
    char *dl_error;        /* for the next dlerror */
    char *dl_error_shown;  /* the one that dlerror gave last */
    struct search *search; /* the innermost request to the loaders */
    bool watched;
};

/* The plain variable serves for reading. thread_self also sees to the thread's end. */
extern THREAD_LOCAL struct thread this_thread;
struct thread *thread_self(void);

/* The process that berth's records describe. A vforked child's getpid() differs. */
pid_t recorded_process(void);
void record_process(void);

/* Calls function(argument). False if exit() ended it; frame->ending then says how. Members of the
 * frame from `outer` on need no value. */
bool frame_call(struct frame *frame, void (*function)(void *), void *argument);
/* The same with a plain frame; the ending goes to this_thread.ending. */
bool guarded(struct context *context, void (*function)(void *), void *argument);
/* The innermost frame, unless it belongs to the parent of this process. */
struct frame *frame_of_this_process(void);

/* duties.c. Work that must be done on this thread; until then the thread holds the context. */
bool duty_add(struct context *context, const char *what, void (*function)(void *), void *argument);
/* Does this thread's duties to a context, or to all for NULL. */
bool duties_run(struct context *context);
/* Does those with that function only. */
void duties_run_kind(struct context *context, void (*function)(void *));

#endif
