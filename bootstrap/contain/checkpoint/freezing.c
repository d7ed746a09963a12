/* Freezing sets the context's epoch to EPOCH_FROZEN, and takes that back if a call is under way. A
 * thread that enters meanwhile finds the epoch changed, and waits in checkpoint_admit. */
#include "freezing.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "contain/stop/stopping.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/handle.h"
#include "context/unload.h"
#include "signals/sending.h"

#include <pthread.h>

enum {
    PAUSE_NS = 50000,
    WAIT_FOR_CALLS_NS = 250000000
};

static void thaw_locked(struct context *context) {
    static uint64_t epochs;
    context->life.epoch = ++epochs;
    context->life.busy = context->life.resetting = context->life.sealed = false;
    lock_notify();
}

/* A call counts itself and then looks at the epoch, and this does the reverse. So either the call
 * waits, or it is seen here. Forks are held off until the thaw, or the child would have half of
 * each state. *may_pass says whether another try could succeed soon. */
static bool try_to_freeze(struct context *context, bool *may_pass) {
    forks_hold_off();
    lock();
    bool is_free =
        !context->life.busy && context->life.state == BERTH_STATE_OPEN && context->containment;
    *may_pass = context->life.state == BERTH_STATE_OPEN && !context_has_insider_locked(context);
    if (is_free) {
        context->life.epoch = EPOCH_FROZEN;
        bool is_entered = handles_are_in_use_locked(context);
        *may_pass &= !is_entered || context->life.stop;
        is_free = !is_entered && !context->life.calls && !context_has_visits(context) &&
                  thread_home() != context->id;
        context->life.busy = context->life.resetting = context->life.sealed = true;
        context->life.finisher = pthread_self();
        if (!is_free)
            thaw_locked(context);
    }
    unlock();
    if (!is_free)
        forks_allow();
    return is_free;
}

bool context_try_to_freeze(struct context *context) {
    return try_to_freeze(context, &(bool){false});
}

berth_status context_freeze(struct context *context) {
    berth_status status = context_admit_code(context);
    if (status)
        return status;
    context_leave(context);
    if (!context->containment)
        return fail(BERTH_INVALID, "it is not contained");
    bool may_pass = false;
    for (uint64_t start = 0; !try_to_freeze(context, &may_pass); pause_ns(PAUSE_NS)) {
        start = start ? start : monotonic_ns();
        if (!may_pass || monotonic_ns() - start > WAIT_FOR_CALLS_NS)
            return fail(BERTH_HELD, "a call is in progress");
    }
    return BERTH_OK;
}

void context_thaw(struct context *context) {
    if (context->members.signals_queued)
        signals_send_on(context);
    lock();
    thaw_locked(context);
    unlock();
    forks_allow();
    context_announce_if_due(context);
}

uint64_t context_await_thaw(struct context *context) {
    lock();
    while (context->life.epoch == EPOCH_FROZEN && !context_has_insider_locked(context))
        lock_wait();
    uint64_t epoch = context->life.epoch;
    unlock();
    return epoch;
}
