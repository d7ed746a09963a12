/* Signals the context's own threads until all have paused, and copies each member's record.
 * own_threads.c does the pausing and resuming, and snapshots.c saves the thread-local data. */
#include "saved_threads.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "contain/libc/own_threads.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/threads.h"
#include "glibc/libc_locals.h"
#include "signals/sending.h"
#include "snapshots.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct saved_member {
    struct member *member;
    unsigned serial;
    struct libc_locals locals;
    uint64_t mask;
    uint64_t awaited;
    pid_t awaited_child;
    stack_t signal_stack;
    char name[sizeof((struct member){0}.name)];
    struct snapshot *data;
    /* The rest is for one of the context's own threads that runs, or has not been joined. */
    bool holds_thread;
    bool is_claimed;
    void *result;
    struct paused_thread *paused;
};

bool threads_pause(struct context *context) {
    enum {
        RING_EVERY_NS = 100000,
        LONGEST_WAIT_NS = 1000000000
    };
    uint64_t start = monotonic_ns();
    context->life.is_pausing = true;
    while (context_count_threads(context, thread_ring) && !context->life.stop &&
           monotonic_ns() - start < LONGEST_WAIT_NS)
        pause_ns(RING_EVERY_NS);
    context->life.is_pausing = false;
    return !context_has_threads(context);
}

/* A thread that was just about to pause when the time ran out is waited for, or it would stay
 * paused. */
void threads_go_on(struct context *context) {
    while (context->life.threads_pausing)
        sched_yield();
    FOR_EACH_MEMBER (member, context) {
        struct own_thread *own = member->own;
        if (!own || !own->paused)
            continue;
        while (!own->hold->is_idle)
            sched_yield();
        own_thread_resume(member, own->paused);
    }
}

static bool save_member(struct saved_member *saved, struct member *member) {
    struct own_thread *own = member->thread > 0 ? member->own : NULL;
    *saved = (struct saved_member){
        member,          member->serial,        member->locals,      member->mask,
        member->awaited, member->awaited_child, member->signal_stack};
    memcpy(saved->name, member->name, sizeof saved->name);
    lock();
    if ((saved->holds_thread = own && (own->paused || !own->is_claimed))) {
        own->saves++;
        saved->is_claimed = own->is_claimed;
        saved->result = own->result;
        if ((saved->paused = own->paused))
            saved->paused->references++;
    }
    unlock();
    return snapshot_promise(member, &saved->data);
}

berth_status threads_save(struct context *context, struct saved_threads *saved) {
    struct member *first = context->members.first;
    size_t count = 0;
    for (const struct member *member = first; member; member = member->next)
        count++;
    *saved = (struct saved_threads){calloc(count + 1, sizeof *saved->items), 0,
                                    context->members.floats, context->members.has_floats};
    bool is_whole = saved->items != NULL;
    for (struct member *member = first; member && is_whole; member = member->next)
        is_whole = save_member(&saved->items[saved->count++], member);
    return is_whole ? BERTH_OK : fail_memory();
}

berth_status threads_check_restore(const struct saved_threads *saved) {
    for (size_t i = 0; i < saved->count; i++)
        if (saved->items[i].paused && saved->items[i].member->thread < 0)
            return fail(BERTH_INVALID,
                        "the checkpoint's threads have stayed with the parent of this process");
    return BERTH_OK;
}

/* A member that has passed to another thread since the checkpoint starts afresh. It still gets
 * libc's saved variables, since malloc's cache among them belongs to the restored heap. */
static void restore_member(struct member *member, const struct saved_member *saved) {
    static const struct saved_member fresh = {.signal_stack.ss_flags = SS_DISABLE};
    member->locals = saved ? saved->locals : fresh.locals;
    if (!saved || saved->serial != member->serial || !member->thread) {
        member->locals.locale = NULL;
        saved = &fresh;
    }
    member->mask = saved->mask;
    member->awaited = saved->awaited;
    member->awaited_child = saved->awaited_child;
    member->signal_stack = saved->signal_stack;
    member->owes_flush = false;
    memcpy(member->name, saved->name, sizeof member->name);
    snapshot_make_due(member, saved->data);
    if (!member->own || member->thread <= 0)
        return;
    lock();
    member->own->result = saved->result;
    member->own->is_claimed = saved->is_claimed;
    if (!saved->holds_thread)
        own_thread_claim_locked(member);
    unlock();
}

/* Members are only ever added, at the front, so the saved ones are the end of the list, in
 * order. */
void threads_restore(struct context *context, const struct saved_threads *saved) {
    const struct saved_member *next = saved->items;
    FOR_EACH_MEMBER (member, context) {
        if (!member->is_own)
            member_abandon_mutexes(context, member);
        restore_member(member, next->member == member ? next++ : NULL);
    }
    context->members.floats = saved->floats;
    context->members.has_floats = saved->has_floats;
}

/* All threads are marked as running before any goes on, or one could find another ended and join
 * it. */
void threads_resume(const struct saved_threads *saved) {
    for (size_t i = 0; i < saved->count; i++)
        if (saved->items[i].paused)
            saved->items[i].member->own->has_ended = false;
    for (size_t i = 0; i < saved->count; i++)
        if (saved->items[i].paused)
            own_thread_resume(saved->items[i].member, saved->items[i].paused);
}

void threads_discard(struct saved_threads *saved) {
    for (struct saved_member *each = saved->items; saved->count; saved->count--, each++) {
        snapshot_release(each->data);
        paused_thread_release(each->paused);
        if (!each->holds_thread)
            continue;
        lock();
        each->member->own->saves--;
        if (each->member->thread > 0)
            own_thread_settle_locked(each->member);
        unlock();
    }
    free(saved->items);
}
