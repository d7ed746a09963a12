#include "visit.h"

#include "base/macros.h"
#include "contain/checkpoint/checkpoint.h"
#include "contain/libc/locale.h"
#include "contain/libc/own_threads.h"
#include "context/context.h"
#include "context/frame.h"
#include "float_state.h"
#include "glibc/abandoning.h"
#include "glibc/thread_locale.h"
#include "stopping.h"
#include "visitors.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>

/* A visit shows itself, and then looks whether the context has stopped; whoever stops it does the
 * reverse. The usual visit, a host's thread's outermost and through a handle, is light: it has no
 * fence between the two, and the other side pays for the order, with visitors_settle. */
static void show_light_visit(struct visitor *visitor, struct context *context) {
    atomic_store_explicit(&visitor->context, context, memory_order_relaxed);
    atomic_store_explicit(&visitor->lightly_visited, context, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

static void show_visit(const struct frame *frame, struct context *innermost, int change) {
    if (frame->before.visitor)
        atomic_store_explicit(&frame->before.visitor->context, innermost, memory_order_relaxed);
    if (frame->is_at_home)
        atomic_thread_fence(memory_order_seq_cst);
    else
        frame->context->life.visits += (unsigned)change;
}

static locale_t take_locale(const struct context *context) {
    return RARELY(context->modules.executable) ? NULL : thread_locale_exchange(locale_of(context));
}

static OUT_OF_LINE void begin_in_full(struct frame *frame, struct context *context) {
    struct thread_state *before = &frame->before;
    if (!frame->has_handle) /* handle_enter_with has done it */
        float_state_save(&before->floats);
    before->context = before->visitor ? before->visitor->context : NULL;
    frame->is_at_home = thread_home() == context->id;
    before->locale = before->context == context ? NULL : take_locale(context);
    if (frame->is_thread)
        own_thread_begin(context);
    show_visit(frame, context, 1);
}

void visit_begin(struct frame *frame) {
    struct context *context = frame->context;
    struct thread_state *before = &frame->before;
    stream_locks_note(&before->locks);
    struct visitor *visitor = before->visitor = visitor_ready();
    if (USUALLY(frame->has_handle && visitor && !visitor->context && !thread_home())) {
        frame->is_light = true;
        before->locale = take_locale(context);
        show_light_visit(visitor, context);
    } else {
        frame->is_light = false;
        begin_in_full(frame, context);
    }
    if (context->life.epoch)
        checkpoint_admit(context);
    if (RARELY(context->life.is_terminated) && frame->restores_mask)
        context_begin_stop(context, STOPPED_BY_HOST, 0);
}

/* A signal that is on its way is taken here, where it finds nothing to do. */
static OUT_OF_LINE void leave_after_stop(const struct visitor *visitor) {
    int error = errno;
    atomic_thread_fence(memory_order_seq_cst);
    while (visitor && visitor->signallers)
        sched_yield();
    stop_self_no_more();
    sched_yield();
    errno = error;
}

static OUT_OF_LINE void end_in_full(const struct frame *frame) {
    struct context *outer = frame->before.context;
    show_visit(frame, outer, -1);
    if (frame->context->life.stop)
        leave_after_stop(frame->before.visitor);
    if (outer && outer->life.stop)
        stop_self_soon();
}

void visit_end(struct frame *frame) {
    const struct context *context = frame->context;
    if (USUALLY(frame->before.locale))
        thread_locale_exchange(frame->before.locale);
    if (RARELY(!frame->is_light)) {
        end_in_full(frame);
        return;
    }
    show_light_visit(frame->before.visitor, NULL);
    if (RARELY(context->life.stop))
        leave_after_stop(frame->before.visitor);
}
