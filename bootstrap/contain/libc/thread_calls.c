/* Each hook looks the thread up among the context's members. Joining and detaching work on berth's
 * record of the thread (own_threads.h), and never wait for the real thread. */
#include "thread_calls.h"

#include "base/lock.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/main_thread.h"
#include "context/members.h"
#include "copy.h"
#include "glibc/abandoning.h"
#include "image/hook.h"
#include "image/module.h"
#include "own_threads.h"
#include "shared_state.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static struct member *own_member(const struct context *context, pthread_t thread) {
    struct member *member = thread ? member_with_handle(context, (void *)thread) : NULL;
    return member && member->is_own ? member : NULL;
}

/* Careless code names a thread that it has joined already, or never started. By now that id may
 * belong to a thread of the host or of another context, so libc must not get it. */
static bool is_known(const struct context *context, pthread_t thread) {
    return pthread_equal(thread, pthread_self()) ||
           (thread && member_with_handle(context, (void *)thread));
}

static bool is_main(const struct context *context, pthread_t thread) {
    return thread && (void *)thread == context->life.main;
}

/* Waits through the context's libc, because a thread can be stopped or saved there. Cancellation is
 * asynchronous meanwhile, since a join is a cancellation point and syscall() is not. */
static int await_end(struct context *context, struct own_thread *own, clockid_t clock,
                     const struct timespec *deadline) {
    int operation =
        FUTEX_WAIT_BITSET_PRIVATE | (clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
    int error = errno;
    int type = 0;
    int result = 0;
    while (!own->has_ended && result != ETIMEDOUT && result != EINVAL) {
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type); /* NOLINT(cert-pos47-c) */
        result = OWN(context, syscall)(SYS_futex, &own->has_ended, operation, 0, deadline, NULL, -1)
                     ? errno
                     : 0;
        pthread_setcanceltype(type, NULL);
    }
    errno = error;
    return own->has_ended ? 0 : result;
}

static int hook_clock_join(const struct module *caller, pthread_t thread, void **result,
                           clockid_t clock, const struct timespec *deadline) {
    struct member *member = own_member(caller->context, thread);
    if (pthread_equal(thread, pthread_self()))
        return EDEADLK;
    if (!member)
        return is_main(caller->context, thread)
                   ? join_outsider(caller->context, thread, result, clock, deadline)
                   : ESRCH;
    if (member->own->is_claimed || (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC))
        return EINVAL;
    int error = await_end(caller->context, member->own, clock, deadline);
    if (error)
        return error;
    if (result)
        *result = member->own->result;
    lock();
    own_thread_claim_locked(member);
    unlock();
    return 0;
}

static int hook_timed_join(const struct module *caller, pthread_t thread, void **result,
                           const struct timespec *deadline) {
    return hook_clock_join(caller, thread, result, CLOCK_REALTIME, deadline);
}

static int hook_join(const struct module *caller, pthread_t thread, void **result) {
    return hook_timed_join(caller, thread, result, NULL);
}

static int hook_try_join(const struct module *caller, pthread_t thread, void **result) {
    int error = hook_timed_join(caller, thread, result, &(struct timespec){0});
    return error == ETIMEDOUT ? EBUSY : error;
}

static int hook_thrd_join(const struct module *caller, pthread_t thread, int *result) {
    void *value = NULL;
    if (hook_join(caller, thread, &value) != 0)
        return thrd_error;
    if (result)
        *result = (int)(intptr_t)value;
    return thrd_success;
}

/* A thread of the host's is not detached, though the call succeeds. */
static int hook_detach(const struct module *caller, pthread_t thread) {
    struct member *member = own_member(caller->context, thread);
    if (!member)
        return is_known(caller->context, thread) ? 0 : ESRCH;
    lock();
    bool was_claimed = member->own->is_claimed;
    if (!was_claimed)
        own_thread_claim_locked(member);
    unlock();
    return was_claimed ? EINVAL : 0;
}

/* These two replace join and detach of a shared libstdc++, whose std::thread is just the
 * pthread_t. */
static void hook_cxx_join(const struct module *caller, pthread_t *thread) {
    if (hook_join(caller, *thread, NULL) != 0)
        abort();
    *thread = 0;
}

static void hook_cxx_detach(const struct module *caller, pthread_t *thread) {
    if (hook_detach(caller, *thread) != 0)
        abort();
    *thread = 0;
}

static _Noreturn void hook_exit(const struct module *caller, void *result) {
    struct member *member = own_member(caller->context, pthread_self());
    if (member)
        member->own->result = result;
    thread_exit(result);
}

/* The host's pthread_cancel is called, since the host's libc has the signal handler for that. */
static int hook_cancel(const struct module *caller, pthread_t thread) {
    struct context *context = caller->context;
    const struct member *member = own_member(context, thread);
    if (member)
        return member->own->has_ended ? 0 : pthread_cancel(thread);
    if (is_main(context, thread))
        return main_thread_cancel(context);
    return context->life.has_process && is_known(context, thread) ? pthread_cancel(thread) : ESRCH;
}

/* Calls tgkill, since libc's pthread_kill would hold a lock that the other thread needs in order to
 * end. The signals below SIGRTMIN that glibc keeps for itself are refused. */
static int hook_kill(const struct module *caller, pthread_t thread, int number) {
    const struct member *member = member_with_handle(caller->context, (void *)thread);
    if (number >= __SIGRTMIN && number < SIGRTMIN)
        return EINVAL;
    if (caller->context->life.has_process)
        return pthread_kill(thread, number);
    if (!member &&
        !(pthread_equal(thread, pthread_self()) && (member = member_of(caller->context))))
        return ESRCH;
    int error = errno;
    int result = OWN(caller->context, tgkill)(getpid(), member->thread, number) ? errno : 0;
    errno = error;
    return result;
}

static uintptr_t hook_on_known_thread(const struct wrapped_call *call) {
    return is_known(call->caller->context, call->arguments[0]) ? call_unstoppable(call) : ESRCH;
}

/* A garbage collector asks where a thread's stack is. It must hear of the stack that the context's
 * code runs on, and not of the real thread's. */
static uintptr_t hook_get_attributes(const struct wrapped_call *call) {
    const struct member *member =
        member_with_handle(call->caller->context, (void *)call->arguments[0]);
    pthread_attr_t *attributes = (pthread_attr_t *)call->arguments[1];
    probe_write(attributes);
    int error = (int)hook_on_known_thread(call);
    if (!error && member && member->stack.high && (member->depth || member->is_own))
        pthread_attr_setstack(attributes, (void *)member->stack.low,
                              member->stack.high - member->stack.low);
    if (!error && member && member->is_own && member->own->is_claimed)
        pthread_attr_setdetachstate(attributes, PTHREAD_CREATE_DETACHED);
    return (uintptr_t)error;
}

void thread_call_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PASSING("pthread_join", hook_join),
        PASSING("pthread_tryjoin_np", hook_try_join),
        PASSING("pthread_timedjoin_np", hook_timed_join),
        PASSING("pthread_clockjoin_np", hook_clock_join),
        PASSING("thrd_join", hook_thrd_join),
        PASSING("pthread_detach", hook_detach),
        PASSING("_ZNSt6thread4joinEv", hook_cxx_join),
        PASSING("_ZNSt6thread6detachEv", hook_cxx_detach),
        PASSING("pthread_exit", hook_exit),
        PASSING("pthread_cancel", hook_cancel),
        PASSING("pthread_kill", hook_kill),
        WRAPPING("pthread_getattr_np", hook_get_attributes),
        WRAPPING("pthread_getschedparam", hook_on_known_thread),
        WRAPPING("pthread_setschedparam", hook_on_known_thread),
        WRAPPING("pthread_setschedprio", hook_on_known_thread),
    };
    hooks_add(table, rows, COUNT(rows));
}
