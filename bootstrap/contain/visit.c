#include "visit.h"

#include "base/macros.h"
#include "checkpoint.h"
#include "context/context.h"
#include "context/frame.h"
#include "float_state.h"
#include "glibc/abandoning.h"
#include "glibc/thread_locale.h"
#include "locale.h"
#include "own_threads.h"
#include "stopping.h"
#include "visitors.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>

/* Either way, earlier stores come ahead of the next look at whether the context has stopped. */
static void count_visit(const struct frame *frame, int change) {
    if (RARELY(frame->is_at_home))
        atomic_thread_fence(memory_order_seq_cst);
    else
        frame->context->life.visits += (unsigned)change;
}

static void set_visited(struct visitor *visitor, struct context *context) {
    if (USUALLY(visitor))
        atomic_store_explicit(&visitor->context, context, memory_order_relaxed);
}

void visit_begin(struct frame *frame) {
    struct thread_state *before = &frame->before;
    float_state_save(&before->floats);
    stream_locks_note(&before->locks);
    struct visitor *visitor = before->visitor = visitor_ready();
    struct context *context = frame->context;
    before->context =
        RARELY(!visitor) ? NULL : atomic_load_explicit(&visitor->context, memory_order_relaxed);
    before->locale = RARELY(before->context == context || context->modules.executable)
                         ? NULL
                         : thread_locale_exchange(locale_of(context));
    frame->is_at_home = thread_home() == context->id;
    if (RARELY(frame->is_thread))
        own_thread_begin(context);
    set_visited(visitor, context);
    count_visit(frame, 1);
    if (context->life.epoch)
        checkpoint_admit(context);
    if (RARELY(context->life.is_terminated) && frame->restores_mask)
        context_begin_stop(context, STOPPED_BY_HOST, 0);
}

/* A signal that is on its way is taken here, where it finds nothing to do. */
static OUT_OF_LINE void leave_after_stop(const struct visitor *visitor) {
    int error = errno;
    while (visitor && visitor->signallers)
        sched_yield();
    stop_self_no_more();
    sched_yield();
    errno = error;
}

void visit_end(struct frame *frame) {
    const struct thread_state *before = &frame->before;
    if (USUALLY(before->locale))
        thread_locale_exchange(before->locale);
    set_visited(before->visitor, before->context);
    count_visit(frame, -1);
    if (RARELY(frame->context->life.stop))
        leave_after_stop(before->visitor);
    if (RARELY(before->context) && before->context->life.stop)
        stop_self_soon();
}
