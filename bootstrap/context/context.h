/* The record of a context, and the rules for entering it.
 *
 * Each part of the record belongs to the file that its comment names, and is under the lock unless
 * it says otherwise. A context's **own threads** are those that its code has started. */
#ifndef BERTH_CONTEXT_CONTEXT_H
#define BERTH_CONTEXT_CONTEXT_H

#include "base/list.h"
#include "base/text.h"
#include "berth.h"
#include "float_state.h"
#include "glibc/shelter.h"
#include "image/initializers.h"
#include "runtime.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/queue.h>

struct batch;
struct context;
struct exit_handler;
struct frame;
struct hold;
struct member;
struct module;
struct object;
struct slot;
struct thread_start;
struct waiter;

/* Why none of a context's code may run, until a reset or a restore. */
enum stop {
    NOT_STOPPED,
    STOPPED_BY_CRASH,
    STOPPED_BY_EXIT,
    STOPPED_BY_HOST,
    STOPPED_FOR_UNLOAD /* its destructors have run, and its threads are being ended */
};

#define EPOCH_FROZEN UINT64_MAX

/* What contain/ does for a contained context, on behalf of the layers before it. */
struct containment {
    /* Called before and after each frame. `leave` is also called if the thread is cancelled. */
    void (*enter)(struct frame *frame);
    void (*leave)(struct frame *frame);
    /* Between `enter` and `leave`: calls the frame's function, on the stack that the context's code
     * is to use. */
    void (*call)(struct frame *frame, void (*function)(void *), void *argument);
    /* Before the calling thread uses the context, once it counts as a call: waits for a checkpoint
     * or restore that is under way, and brings the thread's own data up to date. */
    void (*admit)(struct context *context);
    /* Stops the context. If it has stopped already, the first reason stands. It does not return if
     * the calling thread is in the context's code. */
    void (*stop)(struct context *context, enum stop why, int code);
    /* Stops the context for a signal whose action is to end a process. It is async-signal-safe. */
    void (*kill)(struct context *context, int signal);
    /* Stops the context for damage that berth has noticed. `what` is a constant. */
    void (*crash)(struct context *context, const char *what, const void *address);
    int (*start_thread)(struct context *context, pthread_t *thread,
                        const pthread_attr_t *attributes, const struct thread_start *start);
    /* Writes out what the context's stdio streams have buffered. */
    void (*flush)(struct context *context);
    void (*describe_crash)(struct text *text, const struct context *context);
    /* One of the context's paths as berth and the host must name it. The caller frees it. NULL if
     * memory ran out. */
    char *(*path_for_host)(struct context *context, const char *path);
    /* See context_variable. */
    const char *(*variable)(const struct context *context, const char *name);
    /* See struct link_job. */
    size_t (*spare_code)(struct object *object);
    void *(*libc_symbol)(const struct module *libc, const char *name, const char *version);
    /* Called in a reset, once the resources are new. A context that was contained only for a run is
     * ordinary afterwards. */
    berth_status (*renew)(struct context *context);
};

/* context.c and unload.c */
struct context_life {
    berth_state state;
    unsigned calls;     /* runs, loads and callbacks in progress; each holds the context */
    bool busy;          /* `finisher` is unloading, resetting, saving or restoring it */
    bool sealed;        /* other threads may not enter, as once its destructors have begun */
    bool resetting;     /* also set during a checkpoint or a restore */
    bool must_announce; /* its unload is requested; the host and its code are yet to be told */
    bool finalized;     /* the process is exiting */
    bool ends_threads;  /* an unload ends its own threads instead of waiting for them */
    pthread_t finisher;

    /* These are not under the lock. */
    _Atomic(enum stop) stop;
    /* New after each checkpoint and restore, EPOCH_FROZEN during one, and 0 before the first. */
    _Atomic uint64_t epoch;
    /* For a contained context. `visits` counts the frames on threads that are not its own, other
     * than the unfenced ones of contain/stop/visit.c. `is_terminated` says that the host has asked
     * to end such calls. */
    atomic_uint visits;
    atomic_bool is_terminated;
    /* The status for each kind of stop, as a shell would give it; see context_stop_code. */
    atomic_int stop_codes[STOPPED_FOR_UNLOAD + 1];
    atomic_uint threads_running; /* own threads that have not come to a stop */
    /* The context is contained and has forked this process, which is now its alone. */
    bool has_process;
    bool is_contained_for_run;   /* the host has opened it as an ordinary one */
    atomic_bool is_pausing;      /* its threads are to be saved where they stand */
    atomic_uint threads_pausing; /* the threads that have seen `is_pausing` and are acting on it */
    unsigned generation;         /* how many restores lie behind its present state */

    /* The thread that runs its program's main; see main_thread.c. */
    void *main;
    atomic_bool main_has_ended;
    atomic_int main_cancellation;
    void *main_result;
};

/* modules.c, for the load driver */
struct context_modules {
    _Atomic(struct module *) first; /* see modules_begin_reading */
    struct module *last;
    size_t count;
    unsigned generation; /* counts changes */
    atomic_uint traits;
    struct batch *batches;    /* the latest; `previous` leads to the others */
    struct list host_loads;   /* the modules that the host asked for, in order */
    struct list global_scope; /* the program, RTLD_GLOBAL modules, and what they need */
    struct module *executable;
    struct list saved_batches; /* those that checkpoints have, whether on `batches` or not */
    struct batch *retired;     /* closed, and off the list; waiting for its readers to leave */
    atomic_uint readers;       /* threads that walk the list without the lock */
    bool in_place;             /* its files are mapped as ld.so would, without snapshots */
};

/* construction.c */
struct context_construction {
    struct module *latest;       /* heads the chain of modules whose destructors are to run */
    LIST_HEAD(, waiter) waiters; /* threads that wait for another's constructors */
    struct arguments arguments;  /* of its program; none before a run */
    const char *started_as;      /* the path that exec would have been given for an executable */
    uint64_t program_mark;       /* exit handlers after this one run ahead of the destructors */
};

/* holds.c */
struct context_holds {
    LIST_HEAD(, hold) list;
    struct list dependencies; /* this context's holds on others */
    char *obstacle;           /* what the last attempt to unload ran into */
    pid_t obstacle_thread;
    size_t until_reaping; /* how many holds may be added before ended ones are looked for */
    uint64_t walk;        /* the latest walk along holds that has reached it */
};

/* members.c; none of it is under the lock */
struct context_members {
    uint64_t serial; /* new after each reset */
    _Atomic(struct member *) first;
    /* The signal mask and floating-point controls that the host's threads share in the context,
     * since together they stand for a process's first thread. */
    _Atomic uint64_t outside_mask;
    struct float_state floats;
    bool has_floats;   /* until it sets controls of its own, it gets each caller's */
    bool has_lost_one; /* a fork has left a thread behind that was in the context */
    size_t stack_size; /* for guarded calls; 0 for the caller's stack */
    struct stack_bounds run_stack;
    atomic_uint signals_queued;  /* see signals/queue.c */
    _Atomic uint64_t time_spent; /* as last reported, so that it never goes back */
};

struct context {
    berth_runtime *runtime; /* NULL once it is gone */
    char *name;
    uint64_t id;
    struct context *opener; /* whose code has opened it, and so acts as its host; or NULL */
    /* These are NULL or 0 for an ordinary context. */
    const struct containment *containment;
    struct module *libc; /* stands for its copy of libc, and is on no list */
    size_t libc_size;
    FILE *output;           /* that copy's stdout */
    char *contained_states; /* of the resources that only such a context has */
    struct context_members members;

    unsigned references; /* to this struct: weak ones, and one until it is gone */
    TAILQ_ENTRY(context) in_runtime;
    TAILQ_ENTRY(context) in_unloading;
    TAILQ_ENTRY(context) in_process;

    struct context_life life;
    struct context_modules modules;
    struct context_construction construction;
    struct context_holds holds;
    LIST_HEAD(, slot) handles;                    /* handle.c */
    _Atomic(struct exit_handler *) exit_handlers; /* exit_handlers.c */
    unsigned exit_handlers_taken;                 /* how many have ever left that list */

    /* resource.h */
    _Atomic uint64_t resources_used;
    uint64_t resource_states[];
};

/* What the host has for a context: a weak reference, which keeps the struct and not the modules. */
struct berth_context {
    struct context *context;
    bool owner;
    struct context *parent; /* whose code opened it, or NULL */
};

/* Makes an open context with `state_size` bytes for its resources. The caller gets a reference. */
berth_status context_create(berth_runtime *runtime, const char *name, size_t state_size,
                            struct context **out);
/* Drops a reference. The last one frees the struct. */
void context_release(struct context *context);
/* The open context of that name, or NULL. */
struct context *context_named_locked(berth_runtime *runtime, const char *name);
/* The process's contexts, but for those that are gone. It is read under the lock. */
struct context_queue *all_contexts(void);
/* These move the context to that state, and out of the lists that it no longer belongs in. */
void context_set_unloading_locked(struct context *context);
void context_set_gone_locked(struct context *context);
berth_state context_state(const struct context *context);
/* In a forked child. A reset that another thread was making will never end there. */
void context_forget_other_threads(struct context *context);

/* These begin a call that adds to the context, so it must be open. They wait for another thread's
 * reset. On success the caller owes a context_leave. */
berth_status context_admit(berth_context *reference);
berth_status context_admit_code(struct context *context);
/* BERTH_OK unless it is stopped; then the status and the message say why. */
berth_status context_check_running(const struct context *context);
/* The hooks that its modules get, as enum hook_set. */
unsigned context_hook_set(const struct context *context);
/* Begins a call into the context's code; false once another thread is destroying it. */
bool context_enter(struct context *context);
bool context_enter_locked(struct context *context);
void context_leave(struct context *context);
/* Whether the calling thread is one of the context's own, or is unloading or resetting it. */
bool context_has_insider_locked(const struct context *context);

/* Adds 'context "NAME"' or 'context #ID'. */
void context_add_name(struct text *text, const struct context *context);
/* Appends the context to the list, which takes a reference to it. contexts_release drops those
 * references and frees the list. */
bool contexts_push_locked(struct list *contexts, struct context *context);
void contexts_release(struct list *contexts);

/* What getpid gives a contained context; see real_process_id. */
pid_t context_process_id(const struct context *context);

/* The value of `environ` as its libc has it. */
char **context_environment(const struct context *context);
/* The value of a variable as a program that starts in the context gets it; or NULL. */
const char *context_variable(const struct context *context, const char *name);
/* The absolute path, for berth's use, of what `path` means to the context's code. A contained
 * context has a folder and descriptors of its own. A NULL context stands for the host. The caller
 * frees the result, which is NULL on failure. */
char *context_absolute_path(struct context *context, const char *path);

/* Whether the host's fork has left a thread of this contained context behind. Its destructors must
 * not run then: one would wait for ever for that thread, or for a lock which it had. */
static inline bool context_has_lost_a_thread(const struct context *context) {
    return context->members.has_lost_one && !context->life.has_process;
}

static inline int context_stop_code(const struct context *context) {
    return context->life.stop_codes[context->life.stop];
}

#endif
