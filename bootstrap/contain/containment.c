#include "containment.h"

#include "allocation.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/tools.h"
#include "budget.h"
#include "checkpoint.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/threads.h"
#include "crash_signals.h"
#include "crashes.h"
#include "descriptors.h"
#include "float_state.h"
#include "glibc/abandoning.h"
#include "glibc/libraries.h"
#include "libc_heap.h"
#include "locale.h"
#include "own_threads.h"
#include "stopping.h"
#include "system_calls.h"
#include "visitors.h"
#include "watch.h"

#include <errno.h>
#include <locale.h>
#include <sched.h>
#include <stdatomic.h>

struct calls {
    atomic_uint count; /* of frames on threads that are not the context's own */
    atomic_bool is_terminated;
};

static struct calls *calls_of(const struct context *context) {
    return resource_state(context, &call_resource);
}

/* The host may have set its own actions since the context was opened. */
static berth_status catch_again(struct context *context, const struct batch *batch) {
    (void)context, (void)batch;
    crashes_catch();
    return BERTH_OK;
}

const struct resource call_resource = {RESOURCE_STATE(struct calls), .is_contained = true,
                                       .linked = catch_again};

static void enter(struct frame *frame) {
    struct context *context = frame->context;
    bool is_own_thread = thread_home() == context->id;
    struct visitor *visitor = visitor_ready();
    struct context *outer =
        visitor ? atomic_load_explicit(&visitor->context, memory_order_relaxed) : NULL;
    frame->before.context = outer;
    frame->before.locale =
        outer == context || context->modules.executable ? NULL : uselocale(locale_of(context));
    frame->before.floats = float_state_current();
    frame->before.locks = stream_locks_now();
    if (frame->is_thread)
        own_thread_begin(context);
    if (visitor)
        atomic_store_explicit(&visitor->context, context, memory_order_relaxed);
    /* Either puts that store ahead of the frame's look at whether the context has stopped. */
    if (is_own_thread)
        atomic_thread_fence(memory_order_seq_cst);
    else
        calls_of(context)->count++;
    checkpoint_admit(context);
    if (frame->restores_mask && calls_of(context)->is_terminated)
        context_begin_stop(context, STOPPED_BY_HOST, 0);
}

/* A signal that is on its way is taken here, where it finds nothing to do. */
static __attribute__((noinline)) void leave_after_stop(const struct visitor *visitor) {
    int error = errno;
    while (visitor && visitor->signallers)
        sched_yield();
    stop_self_no_more();
    sched_yield();
    errno = error;
}

static void leave(struct frame *frame) {
    struct context *context = frame->context;
    struct context *outer = frame->before.context;
    struct visitor *visitor = visitor_self();
    if (frame->before.locale)
        uselocale(frame->before.locale);
    if (visitor)
        atomic_store_explicit(&visitor->context, outer, memory_order_relaxed);
    if (thread_home() == context->id)
        atomic_thread_fence(memory_order_seq_cst);
    else
        calls_of(context)->count--;
    if (context->life.stop)
        leave_after_stop(visitor);
    if (outer && outer->life.stop)
        stop_self_soon();
}

const struct containment containment = {enter,
                                        leave,
                                        checkpoint_admit,
                                        context_stop,
                                        watches_interrupt,
                                        crash_describe,
                                        system_calls_room};

/* Each of these has an allocator and handlers of its own, which take a contained context's for
 * errors. */
static const char *tool_in_use(void) {
    static const char *const marks[] = {"__asan_init", "__tsan_init", "__msan_init", "__lsan_init"};
    static atomic_bool has_none;
    for (size_t i = 0; !has_none && i < COUNT(marks); i++)
        if (host_symbol(marks[i], NULL))
            return "a sanitizer";
    has_none = true;
    return running_on_valgrind() ? "valgrind" : NULL;
}

berth_status containment_prepare(void) {
    const char *tool = tool_in_use();
    if (tool)
        return fail(BERTH_SYSTEM,
                    "a context cannot be contained under %s, which must have the heap and the "
                    "crashes to itself; use an ordinary context",
                    tool);
    berth_status status = stopping_prepare();
    status = status ? status : descriptors_prepare();
    status = status ? status : libc_heap_prepare();
    if (!status)
        crashes_catch();
    return status;
}

void containment_begin(struct context *context, size_t memory_limit) {
    resources_use_contained(context);
    resource_use(context, &thread_ending_resource);
    heap_begin(context, memory_limit);
    locale_begin(context);
}

berth_usage containment_usage(struct context *context) {
    const struct budget *budget = &heap_of(context)->budget;
    berth_usage usage = {sizeof usage, budget->used, budget->peak, 0,
                         context_count_threads(context, NULL)};
    usage.memory_peak = usage.memory > usage.memory_peak ? usage.memory : usage.memory_peak;
    for (int number = 0; (number = descriptor_next_own(context, number)) >= 0; number++)
        usage.descriptors++;
    return usage;
}

berth_status context_prepare_termination(struct context *context) {
    berth_status status = stopping_prepare();
    if (status)
        return status;
    resource_use(context, &thread_ending_resource);
    lock();
    context->life.ends_threads = true;
    unlock();
    if (!context->containment)
        return BERTH_OK;
    calls_of(context)->is_terminated = true;
    if (calls_of(context)->count && context_begin_stop(context, STOPPED_BY_HOST, 0))
        stop_self_soon();
    return BERTH_OK;
}

bool containment_has_calls(const struct context *context) {
    return calls_of(context)->count != 0;
}

berth_status context_interrupt(struct context *context) {
    if (!context->containment)
        return fail(BERTH_INVALID, "only a contained context can be interrupted");
    if (context_begin_stop(context, STOPPED_BY_HOST, 0) && innermost_frame())
        stop_self_soon();
    return BERTH_OK;
}

void containment_end_program(struct context *context, int code) {
    context_begin_stop(context, STOPPED_BY_EXIT, code);
    if (!resources_end_threads(context) || context_has_checkpoint(context))
        return;
    resources_quiet(context);
    resources_undo(context);
}
