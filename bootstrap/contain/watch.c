#include "watch.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/process.h"
#include "context/context.h"
#include "context/frame.h"
#include "crash_signals.h"
#include "machine.h"
#include "stopping.h"
#include "visitors.h"

#include <errno.h>
#include <stdatomic.h>

enum {
    /* A call that ends by itself soon after a SIGINT keeps its context. */
    GRACE_NS = 200000000,
    LONGEST_TIGHT_LOOP = 6000 /* in cycles */
};

static atomic_uint interrupts;

static __attribute__((noinline)) void keep_handlers(uint32_t flags) {
    int error = errno;
    struct visitor *visitor = visitor_self();
    /* Whoever has set a handler may have set a signal stack too. */
    if ((flags & BERTH_FUNCTION_KEEP_HANDLERS) && crashes_catch_again() && visitor)
        visitor->is_ready = false;
    if ((flags & BERTH_FUNCTION_INTERRUPTIBLE) && visitor) {
        interrupts_catch();
        visitor->heeds_interrupts = true;
    }
    errno = error;
}

/* In a tight loop the system calls would cost more than the calls. An interpreter that changes a
 * handler takes over twice as long as they do, so nothing is missed by leaving them out. */
static void keep_handlers_unless_in_loop(uint32_t flags) {
    static THREAD_LOCAL struct {
        uint64_t last_call;
        uint32_t length;
        uint32_t flags;
    } loop;
    uint64_t now = cycle_count();
    if (now - loop.last_call > loop.length || (flags & ~loop.flags)) {
        uint64_t start = now;
        keep_handlers(flags);
        now = cycle_count();
        loop.length =
            now - start < LONGEST_TIGHT_LOOP / 2 ? 2 * (uint32_t)(now - start) : LONGEST_TIGHT_LOOP;
        loop.flags = flags;
    }
    loop.last_call = now;
}

void watch_begin(struct watch *watch, uint32_t flags, uint64_t timeout) {
    watch->deadline = timeout ? monotonic_ns() + (timeout < INT64_MAX ? timeout : INT64_MAX) : 0;
    watch->verdict = BERTH_TIMED_OUT;
    watch->has_expired = false;
    watch->heeds_interrupts = flags & BERTH_FUNCTION_INTERRUPTIBLE;
    watch->interrupts = atomic_load_explicit(&interrupts, memory_order_relaxed);
    if (flags)
        keep_handlers_unless_in_loop(flags);
}

static void heed_interrupt(struct watch *watch, uint64_t now) {
    if (!watch->heeds_interrupts || watch->interrupts == interrupts ||
        (watch->deadline && watch->deadline <= now + GRACE_NS))
        return;
    watch->verdict = BERTH_INTERRUPTED;
    watch->deadline = now + GRACE_NS;
}

void watches_check(void) {
    uint64_t now = monotonic_ns();
    uint64_t soonest = UINT64_MAX;
    for (struct frame *frame = innermost_frame(); frame; frame = frame->outer) {
        struct watch *watch =
            frame->can_jump && frame->process == recorded_process() ? frame->watch : NULL;
        if (!watch || frame->context->life.stop)
            continue;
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
