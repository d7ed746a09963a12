/* The threads that a contained context starts.
 *
 * Each is a real thread of the host's libc, whose start function runs on a stack in the context.
 * Joining is berth's own work, since the real thread may have to outlast the context's: a
 * checkpoint that has the thread brings it back with the same pthread_t and the same id. */
#ifndef BERTH_CONTAIN_LIBC_OWN_THREADS_H
#define BERTH_CONTAIN_LIBC_OWN_THREADS_H

#include "contain/kernel/dispatch.h"
#include "context/frame.h"
#include "context/holds.h"
#include "context/resource.h"
#include "context/threads.h"
#include "glibc/shelter.h"
#include "glibc/thread_record.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct context;
struct member;
struct thread_start;

/* Where a thread stood when it paused for a checkpoint. Only the thread itself can record this. */
struct paused_thread {
    void *machine; /* a copy of the signal's frame, with the registers */
    struct frame *frame;
    struct stack_bounds real_stack; /* the part in use when the thread left it for the context's */
    void *real_stack_bytes;
    struct thread_record record;
    sigjmp_buf cleanups;
    struct side_stack side_stack;
    int error;
    atomic_uint references;
};

/* One of the context's own threads. It is changed under the lock. */
struct own_thread {
    struct context *context;
    void *(*start)(void *);
    void *argument;
    void *result;
    struct hold *hold;
    struct stack_bounds mapped; /* its stack, and its side stack above that */
    uint64_t real_mask;
    uintptr_t real_stack_start;
    uintptr_t real_stack_end;     /* where it has left the real stack for the context's */
    atomic_int has_ended;         /* a joining thread waits for this word */
    bool is_claimed;              /* it has been joined or detached */
    bool has_left;                /* the real thread is ending, or has ended */
    unsigned saves;               /* the checkpoints that have it */
    struct paused_thread *paused; /* NULL unless it is paused */
    struct paused_thread *resumed;
    const struct paused_thread *next; /* where it is to go on */
    atomic_int orders;                /* the real thread waits for this word */
};

extern const struct resource own_thread_resource;

/* pthread_create for a contained context: `start_thread` of struct containment. */
int own_thread_start(struct context *context, pthread_t *thread, const pthread_attr_t *attributes,
                     const struct thread_start *start);

/* Marks a thread as joined or detached. Its real thread and its member are released once it has
 * ended and no checkpoint has it. */
void own_thread_claim_locked(struct member *member);
/* Releases them now if that is due, as it may be after `saves` has fallen. */
void own_thread_settle_locked(struct member *member);

/* Records where the calling thread stands, for a handler of STOP_SIGNAL that has found it at a safe
 * point. False if memory ran out. */
bool own_thread_pause(struct frame *frame, void *machine);
/* Has a thread that has paused, stopped or ended go on from the place `from`. */
void own_thread_resume(struct member *member, struct paused_thread *from);
void paused_thread_release(struct paused_thread *paused);

/* Marks the robust mutexes that a thread holds in the context's memory, as if it had died. */
void member_abandon_mutexes(struct context *context, const struct member *member);

#endif
