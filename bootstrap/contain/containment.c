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
#include "glibc/thread_locale.h"
#include "libc_heap.h"
#include "locale.h"
#include "own_threads.h"
#include "stopping.h"
#include "system_calls.h"
#include "visitors.h"
#include "watch.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

/* What glibc/ has found. Entering would spend a sixth of its time on calls to ask for it. */
static struct {
    struct locale_offsets locale;
    struct stream_owners streams;
} libc;

/* The host may have set its own actions since the context was opened. */
static berth_status catch_again(struct context *context, const struct batch *batch) {
    (void)context, (void)batch;
    crashes_catch();
    return BERTH_OK;
}

const struct resource call_resource = {NO_RESOURCE_STATE, .is_contained = true,
                                       .linked = catch_again};

static void enter(struct frame *frame) {
    struct context *context = frame->context;
    float_state_save(&frame->before.floats);
    struct visitor *visitor = frame->before.visitor = visitor_ready();
    struct context *outer =
        visitor ? atomic_load_explicit(&visitor->context, memory_order_relaxed) : NULL;
    frame->before.context = outer;
    frame->before.locale = (outer && outer == context) || context->modules.executable
                               ? NULL
                               : thread_locale_exchange(libc.locale, locale_of(context));
    stream_locks_note(&libc.streams, &frame->before.locks);
    if (frame->is_thread)
        own_thread_begin(context);
    if (visitor)
        atomic_store_explicit(&visitor->context, context, memory_order_relaxed);
    /* Either puts that store ahead of the frame's look at whether the context has stopped. */
    if (frame->is_at_home)
        atomic_thread_fence(memory_order_seq_cst);
    else
        context->life.visits++;
    if (context->life.epoch)
        checkpoint_admit(context);
    if (frame->restores_mask && context->life.is_terminated)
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
    struct visitor *visitor = frame->before.visitor;
    if (frame->before.locale)
        thread_locale_exchange(libc.locale, frame->before.locale);
    if (visitor)
        atomic_store_explicit(&visitor->context, outer, memory_order_relaxed);
    if (frame->is_at_home)
        atomic_thread_fence(memory_order_seq_cst);
    else
        context->life.visits--;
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

static void look_at_libc(void) {
    libc.locale = thread_locale_find();
    if (abandoning_prepare())
        libc.streams = stream_owners();
}

berth_status containment_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *tool = tool_in_use();
    if (tool)
        return fail(BERTH_SYSTEM,
                    "a context cannot be contained under %s, which must have the heap and the "
                    "crashes to itself; use an ordinary context",
                    tool);
    pthread_once(&once, look_at_libc);
    if (!libc.locale.locale)
        return fail(BERTH_SYSTEM, "a context cannot be contained: this glibc keeps a thread's "
                                  "locale in a way that berth does not know");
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
    context->life.is_terminated = true;
    if (context->life.visits && context_begin_stop(context, STOPPED_BY_HOST, 0))
        stop_self_soon();
    return BERTH_OK;
}

bool containment_has_calls(const struct context *context) {
    return context->life.visits != 0;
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
