/* Runs at the start and the end of every call into a contained context, so the usual path is kept
 * short. It makes the visit known to whoever stops the context, and switches libc's thread-local
 * variables, the context's signal mask and the floating-point controls. */
#include "visit.h"

#include "base/macros.h"
#include "contain/kernel/child_calls.h"
#include "contain/kernel/settings.h"
#include "contain/libc/copy.h"
#include "contain/libc/own_threads.h"
#include "contain/libc/streams.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/main_thread.h"
#include "context/members.h"
#include "float_state.h"
#include "glibc/abandoning.h"
#include "glibc/libc_locals.h"
#include "glibc/shelter.h"
#include "glibc/streams.h"
#include "glibc/thread_record.h"
#include "signals/sending.h"
#include "stopping.h"
#include "visitors.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>

/* A visit shows itself, and then looks whether the context has stopped; whoever stops it does the
 * reverse. The usual visit, a host's thread's outermost and through a handle, is **unfenced**: it
 * has no fence between the two, and the other side pays for the order, with visitors_settle. */
static void show_unfenced_visit(struct visitor *visitor, struct context *context) {
    atomic_store_explicit(&visitor->context, context, memory_order_release);
    atomic_store_explicit(&visitor->unfenced_visit, context, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
}

/* Records the start or the end of any other visit, with a fence. A thread of the context's own is
 * counted in `threads_running`, and not in `visits`. */
static void show_visit(const struct frame *frame, struct context *innermost, int change) {
    if (frame->before.visitor)
        atomic_store_explicit(&frame->before.visitor->context, innermost, memory_order_release);
    if (frame->is_at_home)
        atomic_thread_fence(memory_order_seq_cst);
    else
        frame->context->life.visits += (unsigned)change;
}

static OUT_OF_LINE void begin_in_full(struct frame *frame, struct context *context) {
    struct thread_state *before = &frame->before;
    if (!frame->has_handle) /* handle_enter_with has done it */
        float_state_save(&before->floats);
    before->context = before->visitor ? before->visitor->context : NULL;
    frame->is_at_home = thread_home() == context->id;
    show_visit(frame, context, 1);
}

/* Together the host's threads stand for a process's first thread, so each finds the signal mask and
 * the floating-point controls that the last has left. */
static void adopt_mask_and_floats(struct frame *frame, struct member *member) {
    struct context *context = frame->context;
    struct thread_state *before = &frame->before;
    before->contexts_mask =
        atomic_load_explicit(&context->members.outside_mask, memory_order_acquire);
    atomic_store_explicit(&member->mask, before->contexts_mask, memory_order_release);
    atomic_store_explicit(&member->is_bare, false, memory_order_release);
    before->contexts_floats = before->floats;
    if (RARELY(context->members.has_floats))
        float_controls_set(before->contexts_floats = context->members.floats);
}

static void leave_first_threads_part(const struct frame *frame, struct member *member,
                                     struct float_state floats) {
    struct context *context = frame->context;
    const struct thread_state *before = &frame->before;
    if (RARELY(!float_controls_agree(floats, before->contexts_floats))) {
        context->members.floats = floats;
        context->members.has_floats = true;
    }
    if (RARELY(!float_controls_agree(floats, before->floats)))
        float_controls_set(before->floats);
    if (RARELY(member->hosts_affinity))
        settings_restore_affinity(member);
    if (RARELY(member->mask != before->contexts_mask))
        context->members.outside_mask = member->mask;
}

/* Only the thread itself changes its depth, so this needs no atomic addition. */
static unsigned change_depth(struct member *member, int change) {
    unsigned depth = atomic_load_explicit(&member->depth, memory_order_relaxed) + (unsigned)change;
    atomic_store_explicit(&member->depth, depth, memory_order_release);
    return depth;
}

static void join_members(struct frame *frame, struct member *member) {
    struct context *context = frame->context;
    frame->before.locals = libc_enter(context, member);
    if (USUALLY(change_depth(member, 1) == 1 && !member->is_own))
        adopt_mask_and_floats(frame, member);
    if (RARELY(context->members.signals_queued) && !frame->is_handler &&
        signal_is_due(context, member))
        thread_ring(member->thread);
}

static void leave_members(struct frame *frame, struct member *member) {
    /* Reading the floating-point controls is slow, so it begins well before they are needed. */
    float_state_save(&frame->floats_at_end);
    if (frame->before.stack.high)
        stack_bounds_exchange(frame->before.stack);
    if (RARELY(frame->is_run)) {
        member->stack = frame->before.members_stack;
        main_thread_drop_cancellation(frame->context, frame->before.record);
    }
    child_calls_settle();
    libc_locals_switch(frame->before.locals);
    if (USUALLY(member->depth == 1 && !member->is_own))
        leave_first_threads_part(frame, member, frame->floats_at_end);
    if (change_depth(member, -1) == 0 && RARELY(frame->context->members.signals_queued))
        signals_send_on(frame->context);
}

void visit_begin(struct frame *frame) {
    struct context *context = frame->context;
    struct thread_state *before = &frame->before;
    stream_locks_note(&before->locks);
    struct visitor *visitor = before->visitor = visitor_ready();
    if (USUALLY(frame->has_handle && visitor && !visitor->context && !thread_home())) {
        frame->is_unfenced = true;
        show_unfenced_visit(visitor, context);
    } else {
        frame->is_unfenced = false;
        begin_in_full(frame, context);
    }
    struct member *member = frame->member = member_of(context);
    if (USUALLY(member) && RARELY(context->life.epoch != member->history.epoch))
        context->containment->admit(context);
    before->record = thread_record_read();
    before->stack.high = 0;
    if (USUALLY(member)) {
        before->members_stack = member->stack;
        join_members(frame, member);
    } else
        context_begin_stop(context, STOPPED_BY_HOST, 0);
    /* Once the host has terminated the context, a new call or run stops it. Those have
     * `restores_mask`, which berth's own calls through guarded() lack. */
    if (RARELY(context->life.is_terminated) && frame->restores_mask)
        context_begin_stop(context, STOPPED_BY_HOST, 0);
}

/* A STOP_SIGNAL may still be on its way, and must not interrupt the host's code. So the thread
 * waits for its signallers, and takes the signal here, where the handler finds nothing to do. */
static OUT_OF_LINE void leave_after_stop(const struct frame *frame) {
    const struct visitor *visitor = frame->before.visitor;
    int error = errno;
    atomic_thread_fence(memory_order_seq_cst);
    while (visitor && visitor->signallers)
        sched_yield();
    reminder_cancel();
    if (frame->member && !frame->member->depth)
        member_abandon_mutexes(frame->context, frame->member);
    context_settle_stop(frame->context);
    if (!frame->is_thread)
        sched_yield();
    errno = error;
}

static OUT_OF_LINE void end_in_full(const struct frame *frame) {
    struct context *outer = frame->before.context;
    show_visit(frame, outer, -1);
    if (frame->context->life.stop)
        leave_after_stop(frame);
    if (outer && outer->life.stop)
        signal_own_thread();
}

void visit_end(struct frame *frame) {
    const struct context *context = frame->context;
    if (USUALLY(frame->member))
        leave_members(frame, frame->member);
    if (RARELY(!frame->is_unfenced)) {
        end_in_full(frame);
        return;
    }
    show_unfenced_visit(frame->before.visitor, NULL);
    if (RARELY(context->life.stop))
        leave_after_stop(frame);
}

void visit_flush(const struct frame *frame) {
    struct member *member = frame->member;
    if (RARELY(member->owes_flush || stream_may_have_output(frame->context->output)) &&
        member->depth == 1 && !member->is_own)
        own_output_flush(frame->context, member);
}
