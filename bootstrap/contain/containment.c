#include "containment.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/tools.h"
#include "contain/checkpoint/checkpoint.h"
#include "contain/heap/allocation.h"
#include "contain/heap/budget.h"
#include "contain/heap/libc_heap.h"
#include "contain/kernel/descriptors.h"
#include "contain/kernel/system_calls.h"
#include "contain/libc/locale.h"
#include "contain/stop/crash_signals.h"
#include "contain/stop/crashes.h"
#include "contain/stop/stopping.h"
#include "contain/stop/visit.h"
#include "contain/stop/visitors.h"
#include "contain/stop/watch.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/threads.h"
#include "glibc/libraries.h"
#include "glibc/thread_locale.h"

#include <stdatomic.h>

/* The host may have set its own actions since the context was opened. */
static berth_status catch_again(struct context *context, const struct batch *batch) {
    (void)context, (void)batch;
    crashes_catch();
    return BERTH_OK;
}

const struct resource call_resource = {NO_RESOURCE_STATE, .is_contained = true,
                                       .linked = catch_again};

const struct containment containment = {visit_begin,      visit_end,         checkpoint_admit,
                                        context_stop,     watches_interrupt, crash_describe,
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
    if (!thread_locale_prepare())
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
    visitors_settle();
    if (containment_has_calls(context) && context_begin_stop(context, STOPPED_BY_HOST, 0))
        stop_self_soon();
    return BERTH_OK;
}

bool containment_has_calls(const struct context *context) {
    return context->life.visits || visitors_are_lightly_in(context);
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
