/* A watch is a deadline on a frame, and a SIGINT only brings that forward. The thread's reminder
 * (stopping.c) is set for the soonest deadline, and the handler of STOP_SIGNAL checks them all. */
#include "watch.h"

#include "base/clock.h"
#include "base/process.h"
#include "context/context.h"
#include "context/frame.h"
#include "stopping.h"
#include "visitors.h"

#include <stdatomic.h>

enum {
    /* A call that ends by itself soon after a SIGINT keeps its context. */
    GRACE_NS = 200000000
};

static atomic_uint interrupts;

void watch_begin(struct watch *watch, uint32_t flags, uint64_t timeout) {
    uint64_t bounded = timeout < INT64_MAX ? timeout : INT64_MAX;
    watch->deadline = timeout ? monotonic_ns() + bounded : 0;
    watch->verdict = BERTH_TIMED_OUT;
    watch->has_expired = false;
    watch->heeds_interrupts = flags & BERTH_FUNCTION_INTERRUPTIBLE;
    watch->interrupts = atomic_load_explicit(&interrupts, memory_order_relaxed);
}

static void heed_interrupt(struct watch *watch, uint64_t now) {
    if (!watch->heeds_interrupts || watch->interrupts == interrupts ||
        (watch->deadline && watch->deadline <= now + GRACE_NS))
        return;
    watch->verdict = BERTH_INTERRUPTED;
    watch->deadline = now + GRACE_NS;
}

void watches_check(void) {
    uint64_t now = 0; /* not read for calls that have no watch */
    uint64_t soonest = UINT64_MAX;
    for (struct frame *frame = innermost_frame(); frame; frame = frame->outer) {
        struct watch *watch =
            frame->can_jump && frame->process == recorded_process() ? frame->watch : NULL;
        if (!watch || frame->context->life.stop)
            continue;
        now = now ? now : monotonic_ns();
        heed_interrupt(watch, now);
        if (watch->deadline > now)
            soonest = watch->deadline - now < soonest ? watch->deadline - now : soonest;
        else if (watch->deadline &&
                 (watch->has_expired = context_begin_stop(frame->context, STOPPED_BY_HOST, 0)))
            soonest = 1;
    }
    if (soonest != UINT64_MAX)
        remind_after(soonest);
}

void watches_interrupt(void) {
    interrupts++;
    visitors_signal_heeding();
}
