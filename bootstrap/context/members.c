/* Keeps a context's members in a list that grows without a lock. Each thread remembers the record
 * that it used last, and a thread of the host's gives up its records as it ends. */
#include "members.h"

#include "arch/calls.h"
#include "base/clock.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/thread_end.h"
#include "context.h"
#include "glibc/robust_list.h"
#include "machine.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The record that this thread has used last, and the `members.serial` of its context. */
static THREAD_LOCAL struct {
    uint64_t serial;
    struct member *member;
} latest;

struct member *member_with_id(const struct context *context, pid_t thread) {
    FOR_EACH_MEMBER (member, context)
        if (member->thread == thread && thread > 0)
            return member;
    return NULL;
}

struct member *member_with_handle(const struct context *context, const void *handle) {
    FOR_EACH_MEMBER (member, context)
        if (member->handle == handle)
            return member;
    return NULL;
}

/* A record keeps malloc's cache and arena for its next thread, since libc has no call to free them.
 * It keeps its stack too, so it passes only between own threads or between the host's. */
struct member *member_reserve(struct context *context, bool is_own) {
    FOR_EACH_MEMBER (member, context)
        if (member->is_own == is_own &&
            atomic_compare_exchange_strong(&member->thread, &(pid_t){0}, -1))
            return member;
    struct member *member = calloc(1, sizeof *member);
    if (!member)
        return NULL;
    *member = (struct member){context->members.first, -1, .is_own = is_own,
                              .signal_stack.ss_flags = SS_DISABLE};
    while (!atomic_compare_exchange_weak(&context->members.first, &member->next, member)) {
    }
    return member;
}

/* A thread's processor time, rounded down to an even number; 0 if the thread has ended. The
 * kernel's id for a thread's clock is the thread's id, inverted, with three bits for the kind.
 * Thread 0 is the calling one. */
static uint64_t time_of_thread(pid_t thread) {
    struct timespec time = {0};
    SYSTEM_CALL(SYS_clock_gettime, (clockid_t)(~(unsigned)thread << 3 | 6), &time);
    return timespec_to_ns(time) & ~(uint64_t)1;
}

void member_stop_clock(struct member *member) {
    if (member->time_spent % 2)
        member->time_spent += time_of_thread(0) - 1;
}

uint64_t members_time_spent(struct context *context) {
    uint64_t sum = 0;
    FOR_EACH_MEMBER (member, context) {
        uint64_t spent = member->time_spent;
        pid_t thread = member->thread;
        uint64_t more = spent % 2 && thread > 0 ? time_of_thread(thread) : 0;
        sum += spent % 2 == 0 || more ? spent + more : 0;
    }
    uint64_t told = context->members.time_spent;
    while (told < sum && !atomic_compare_exchange_weak(&context->members.time_spent, &told, sum)) {
    }
    return told < sum ? sum : told;
}

void member_begin(struct member *member) {
    member->time_spent =
        ((member->time_spent % 2 ? 0 : member->time_spent) - time_of_thread(0)) | 1;
    member->handle = current_thread();
    member->robust_list = robust_list_of_thread();
    member->thread = gettid();
    member->serial++;
}

void member_release(struct member *member) {
    member->handle = member->robust_list = NULL;
    member->is_bare = false;
    member->signal_stack = (stack_t){.ss_flags = SS_DISABLE};
    member->locals.locale = NULL;
    member->name[0] = '\0';
    member->thread = 0;
}

static void leave_all(void) {
    const struct context *context = NULL;
    lock();
    TAILQ_FOREACH (context, all_contexts(), in_process) {
        struct member *member = member_with_handle(context, current_thread());
        if (member && !member->is_own) {
            member_stop_clock(member);
            member_release(member);
        }
    }
    unlock();
    latest.serial = 0;
}

static OUT_OF_LINE struct member *find_or_make(struct context *context) {
    static const struct thread_end leaving = {THREAD_END_MEMORY, leave_all};
    int error = errno;
    struct member *member = member_with_handle(context, current_thread());
    if (!member && (member = member_reserve(context, false))) {
        member->mask = context->members.outside_mask;
        member_begin(member);
        at_thread_end(&leaving);
    }
    latest.serial = 0;
    atomic_signal_fence(memory_order_seq_cst);
    latest.member = member;
    atomic_signal_fence(memory_order_seq_cst);
    latest.serial = member ? context->members.serial : 0;
    errno = error;
    return member;
}

struct member *member_of(struct context *context) {
    return USUALLY(latest.serial == context->members.serial) ? latest.member
                                                             : find_or_make(context);
}

void members_begin(struct context *context) {
    static _Atomic uint64_t serials;
    context->members =
        (struct context_members){.serial = ++serials, .stack_size = context->members.stack_size};
}

void members_free(struct context *context) {
    lock();
    struct member *member = atomic_exchange(&context->members.first, NULL);
    unlock();
    for (struct member *next = NULL; member; member = next) {
        next = member->next;
        list_free_with_items(&member->blocks);
        free(member->own);
        free(member);
    }
    members_begin(context);
}

/* The other threads may have left malloc's caches half changed, so no later thread gets their
 * records. */
void members_forget_other_threads(struct context *context) {
    FOR_EACH_MEMBER (member, context)
        if (member->handle == current_thread()) {
            member->thread = gettid();
        } else if (member->thread) {
            context->members.has_lost_one |= member->depth > 0;
            member->thread = -1;
            member->handle = NULL;
            member->depth = 0;
        }
}
