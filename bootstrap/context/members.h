/* A **member** is the record of one thread in one contained context: a thread that the context has
 * started, or one of the host's that has called it. It has what a process would keep for each
 * thread. A record passes to a later thread once its own has ended, and is freed only with the
 * context, so a signal handler can walk them all. */
#ifndef BERTH_CONTEXT_MEMBERS_H
#define BERTH_CONTEXT_MEMBERS_H

#include "base/list.h"
#include "glibc/libc_locals.h"
#include "glibc/shelter.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct context;
struct own_thread;
struct snapshot;

/* What a thread has yet to do about checkpoints; see contain/checkpoint/snapshots.c. */
struct thread_history {
    uint64_t epoch; /* the context's, when the thread last caught up */
    unsigned serial;
    struct snapshot *owed; /* to be filled with its thread-local data */
    struct snapshot *due;  /* to be applied to that data, if `is_stale` */
    bool is_stale;
};

struct member {
    struct member *next;
    _Atomic pid_t thread;   /* 0 while the record is free, and -1 while it has no thread */
    _Atomic(void *) handle; /* its pthread_t */
    atomic_uint serial;     /* counts the threads that have had it */
    atomic_uint depth;      /* its frames in the context */
    bool is_own;            /* the context has started it */
    atomic_bool is_bare;    /* its latest system call came outside any frame */
    bool owes_flush;        /* it has printed to a stdout that the host has never used */

    /* The processor time of the threads that have had the record, in nanoseconds. While the value
     * is odd a thread has it, and that thread's clock must be added to get the total. */
    _Atomic uint64_t time_spent;

    /* signals/ */
    _Atomic uint64_t mask;
    _Atomic uint64_t awaited;
    unsigned handlers_run;
    bool was_interrupted; /* by a handler without SA_RESTART */
    stack_t signal_stack;

    /* contain/ */
    struct libc_locals locals;
    struct stack_bounds stack; /* empty unless it has one in the context */
    struct list blocks;        /* of thread-local data; see contain/libc/thread_data.c */
    void *robust_list;
    _Atomic pid_t awaited_child; /* -1 for any */
    cpu_set_t *hosts_affinity;   /* to put back as the thread leaves the context */
    char name[16];
    struct own_thread *own;
    bool has_used_stack; /* since the last restore */
    struct thread_history history;
};

#define FOR_EACH_MEMBER(each, context)                                                             \
    for (struct member * (each) = (context)->members.first; (each); (each) = (each)->next)

/* The calling thread's record, which is made if need be. NULL if memory ran out. */
struct member *member_of(struct context *context);
/* The record of the thread with that id or that pthread_t; or NULL. Both are async-signal-safe. */
struct member *member_with_id(const struct context *context, pid_t thread);
struct member *member_with_handle(const struct context *context, const void *handle);

/* Takes a free record or makes one; NULL if memory ran out. The thread that is to have it then
 * calls member_begin. */
struct member *member_reserve(struct context *context, bool is_own);
void member_begin(struct member *member);
/* Adds the calling thread's processor time to its record, as the thread is about to end. */
void member_stop_clock(struct member *member);
/* The processor time of all members, in nanoseconds. A thread's counts from when it first entered
 * the context. */
uint64_t members_time_spent(struct context *context);
/* Lets the record pass to another thread. */
void member_release(struct member *member);

/* These set up and free a contained context's records. */
void members_begin(struct context *context);
void members_free(struct context *context);
/* In a forked child. */
void members_forget_other_threads(struct context *context);

#endif
