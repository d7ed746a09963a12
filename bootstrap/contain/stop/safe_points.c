/* Judges a thread by its backtrace. It is safe in the context's code, which includes its own libc.
 * It is also safe while it is blocked in a call that this code has made, to berth or to the host's
 * libc: the locks that libc holds there are those of streams, which can be released. Anywhere else
 * it may hold the allocator's lock. */
#include "safe_points.h"

#include "arch/calls.h"
#include "arch/signal_frames.h"
#include "backtrace.h"
#include "base/lock.h"
#include "contain/kernel/call.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "glibc/abandoning.h"
#include "glibc/link_maps.h"
#include "glibc/shelter.h"
#include "registers.h"

static bool is_systems(const struct stack_frame *frame) {
    return is_in_system_library(frame->code);
}

/* Code without unwind tables is taken for what the context has generated. */
static bool is_contexts(const struct context *context, const struct stack_frame *frame) {
    return context_contains(context, frame->code) || frame->code == (uintptr_t)return_trap ||
           (!frame->function && !is_systems(frame));
}

bool is_in_berths_work(void) {
    return lock_is_mine() || is_sheltered() || forks_held_off();
}

static bool is_cancellable(void) {
    int state = cancellation_off();
    cancellation_restore(state);
    return state == PTHREAD_CANCEL_ENABLE;
}

/* The frames from one that a signal has interrupted, up to the first of the context's. */
struct stretch {
    size_t end;
    bool has_foreign;       /* one of them is the host's code, or berth's */
    bool waits_for_libc;    /* for one of libc's locks, perhaps while it holds another */
    bool waits_for_context; /* in a system call that berth makes for it */
};

static struct stretch stretch_from(const struct backtrace *trace, size_t start,
                                   const struct context *context) {
    struct stretch stretch = {start};
    for (; stretch.end < trace->count && !is_contexts(context, &trace->frames[stretch.end]);
         stretch.end++) {
        stretch.has_foreign |= !is_systems(&trace->frames[stretch.end]);
        stretch.waits_for_context |= trace->frames[stretch.end].function == (uintptr_t)call_waiting;
        stretch.waits_for_libc |= is_waiting_for_libc(trace->frames[stretch.end].function);
    }
    return stretch;
}

/* Whether a thread that is blocked outside the context's code may jump out. If the whole backtrace
 * has no frame of the context's, the context's function has ended in a tail call to libc. */
static bool may_leave_wait(const struct frame *frame, const struct backtrace *trace,
                           struct stretch stretch) {
    if (stretch.waits_for_libc || is_in_berths_work())
        return false;
    return !stretch.has_foreign || frame->is_waiting ||
           (stretch.end == trace->count && trace->is_whole && is_cancellable());
}

/* A signal handler of the context's may have interrupted libc, and be waiting for a thread that has
 * been stopped. A jump from there would abandon libc's work, so the handler is left as if it had
 * returned. The frame before the interrupted one is the kernel's, and returns from the signal. */
static bool leave_signal_handler(const struct backtrace *trace, size_t start,
                                 const struct context *context, void *machine) {
    for (size_t i = start + 1; i < trace->count; i++)
        if (trace->frames[i].is_interrupted && !is_contexts(context, &trace->frames[i]) &&
            !stretch_from(trace, i, context).waits_for_context) {
            resume_after_handler(machine, trace->frames[i - 1].code, trace->frames[i - 1].stack);
            return true;
        }
    return false;
}

enum readiness safe_point_seek(const struct frame *frame, void *machine) {
    struct backtrace trace;
    if (unwinder_is_busy() || frame->is_unstoppable)
        return NOT_YET;
    backtrace_take(&trace, machine);
    struct stretch stretch = stretch_from(&trace, 0, frame->context);
    bool is_blocked = signal_frame_was_blocked(machine);
    if (stretch.end == 0 || (is_blocked && may_leave_wait(frame, &trace, stretch))) {
        bool has_left_handler = leave_signal_handler(&trace, stretch.end, frame->context, machine);
        return has_left_handler || is_in_berths_work() ? NOT_YET : READY;
    }
    const struct stack_frame *caller =
        stretch.end < trace.count ? &trace.frames[stretch.end] : NULL;
    if (caller && !caller->is_interrupted && !is_in_berths_work())
        return_divert(stretch.end == 1 ? machine : NULL, caller[-1].stack, caller->stack,
                      caller->code, (uintptr_t)return_trap);
    return is_blocked && stretch.has_foreign && !stretch.waits_for_libc ? IN_THE_HOST : NOT_YET;
}

/* The thread must be in the context's code, or blocked in a system call that berth makes for it.
 * Any frame of the host's would have state that a restore does not bring back. */
bool may_be_saved_at(const struct frame *frame, const void *machine) {
    struct backtrace trace;
    if (!frame->is_thread || frame->is_unstoppable || unwinder_is_busy() || is_in_berths_work())
        return false;
    if (context_contains(frame->context, interrupted_code(machine)))
        return true;
    backtrace_take(&trace, machine);
    struct stretch stretch = stretch_from(&trace, 0, frame->context);
    return stretch.end == 0 || (signal_frame_was_blocked(machine) && stretch.waits_for_context);
}
