/* Starts and ends a context's courier. The thread sleeps until STOP_SIGNAL rings it, or in the wait
 * that children.c gives it, and then runs the context's handlers that are due. */
#include "courier.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "berth.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/resource.h"
#include "delivery.h"
#include "sending.h"
#include "state.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

struct courier {
    atomic_bool is_started;
    atomic_bool must_end;
    _Atomic pid_t id; /* -1 if it could not be started */
    pthread_t thread;
    _Atomic(courier_wait *) wait;
};

static THREAD_LOCAL struct context *served;

static struct courier *courier_of(const struct context *context) {
    return resource_state(context, &courier_resource);
}

struct context *courier_context(void) {
    return served;
}

int quiet_thread_start(pthread_t *thread, void *(*function)(void *), void *argument) {
    enum {
        STACK_SIZE = 512 << 10
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    uint64_t mask = real_mask_set(SIG_BLOCK, UINT64_MAX);
    int error = pthread_create(thread, &attributes, function, argument);
    /* The host's thread-local data lies on that stack, and may need more. */
    if (error == EINVAL)
        error = pthread_create(thread, NULL, function, argument);
    real_mask_set(SIG_SETMASK, mask);
    pthread_attr_destroy(&attributes);
    return error;
}

static bool has_caller(const struct context *context) {
    FOR_EACH_MEMBER (member, context)
        if (member->depth && !member->is_own)
            return true;
    return false;
}

/* While no thread of the host's is in the context, the courier stands in for them, with their mask.
 * A handler expects a ucontext_t, so getcontext makes one. */
static void run_handlers(struct context *context, struct member *member) {
    ucontext_t machine;
    if (!context->members.signals_queued || context->life.stop || has_caller(context))
        return;
    member->mask = context->members.outside_mask;
    if (!signal_is_due(context, member))
        return;
    uint64_t mask = real_mask_set(SIG_BLOCK, 0);
    getcontext(&machine);
    signals_deliver_outside(context, member, &machine);
    real_mask_set(SIG_SETMASK, mask);
}

/* The courier's loop. STOP_SIGNAL is unblocked only while it waits, so that no ring is missed. */
static void *serve(void *argument) {
    const uint64_t for_glibc = (uint64_t)3 << 31; /* signals 32 and 33, which glibc uses */
    struct context *context = served = argument;
    struct courier *courier = courier_of(context);
    struct member *member = member_of(context);
    signals_of(context)->courier = member;
    uint64_t mask = ~(CRASH_SIGNALS | for_glibc);
    real_mask_set(SIG_SETMASK, mask);
    mask &= ~signal_bit(STOP_SIGNAL);
    courier->id = member ? gettid() : -1;
    while (member && !courier->must_end) {
        courier_wait *wait = courier->wait;
        if (wait)
            wait(context, mask);
        else
            SYSTEM_CALL(SYS_rt_sigsuspend, &mask, sizeof mask);
        run_handlers(context, member);
    }
    signals_of(context)->courier = NULL;
    return NULL;
}

pid_t courier_start(struct context *context, courier_wait *wait) {
    struct courier *courier = courier_of(context);
    if (wait)
        courier->wait = wait;
    if (!atomic_exchange(&courier->is_started, true) &&
        quiet_thread_start(&courier->thread, serve, context) != 0) {
        courier->is_started = false;
        return 0;
    }
    while (courier->is_started && !courier->id)
        sched_yield();
    const struct member *member = signals_of(context)->courier;
    if (wait && member)
        thread_ring(member->thread);
    return courier->id > 0 ? courier->id : 0;
}

static void forget(struct context *context) {
    *courier_of(context) = (struct courier){0};
    signals_of(context)->courier = NULL;
}

static void end(struct context *context) {
    struct courier *courier = courier_of(context);
    if (!courier->is_started)
        return;
    courier->must_end = true;
    if (courier->id > 0)
        tgkill(getpid(), courier->id, STOP_SIGNAL);
    pthread_join(courier->thread, NULL);
    forget(context);
}

const struct resource courier_resource = {RESOURCE_STATE(struct courier), .is_contained = true,
                                          .undo = end,

                                          .after_fork = forget};
