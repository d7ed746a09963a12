/* Joins the parts of contain/ together. It prepares and starts them in order, and fills the `struct
 * containment` through which the earlier layers call them. */
#include "containment.h"

#include "arch/any_call.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/tools.h"
#include "contain/checkpoint/checkpoint.h"
#include "contain/heap/mappings.h"
#include "contain/kernel/descriptors.h"
#include "contain/kernel/dispatch.h"
#include "contain/kernel/folder.h"
#include "contain/kernel/gates.h"
#include "contain/kernel/own_paths.h"
#include "contain/kernel/sites.h"
#include "contain/libc/copy.h"
#include "contain/libc/environment.h"
#include "contain/libc/own_threads.h"
#include "contain/libc/shared_frees.h"
#include "contain/libc/streams.h"
#include "contain/stop/call_stacks.h"
#include "contain/stop/crash_signals.h"
#include "contain/stop/crashes.h"
#include "contain/stop/stopping.h"
#include "contain/stop/visit.h"
#include "contain/stop/visitors.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/threads.h"
#include "glibc/libraries.h"
#include "signals/outside.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The host may have set its own signal actions over berth's since the context was opened. */
static berth_status catch_again(struct context *context, const struct batch *batch) {
    (void)context, (void)batch;
    crashes_catch();
    return BERTH_OK;
}

const struct resource member_resource = {NO_RESOURCE_STATE, .is_contained = true,
                                         .linked = catch_again, .free = members_free};

/* Gives a context its heap, gates, libc and streams: at the open, and anew after each reset. */
static berth_status start(struct context *context) {
    uintptr_t heap = mappings_begin(context);
    if (!heap)
        return fail(BERTH_LIMIT, "out of memory or of addresses for another contained context");
    /* The member is made now, since a thread's first call can fail only by stopping the context. */
    if (!member_of(context))
        return fail_memory();
    context->life.generation = 0;
    dispatch_begin(context);
    berth_status status = libc_begin(context, heap);
    if (status)
        return status;
    own_streams_begin(context);
    outside_begin(context);
    return BERTH_OK;
}

static berth_status renew(struct context *context) {
    if (!context->life.is_contained_for_run)
        return start(context);
    containment_end(context);
    return BERTH_OK;
}

static const struct containment containment = {.enter = visit_begin,
                                               .leave = visit_end,
                                               .call = call_on_contexts_stack,
                                               .admit = checkpoint_admit,
                                               .stop = context_stop,
                                               .kill = context_kill,
                                               .crash = context_crash,
                                               .start_thread = own_thread_start,
                                               .flush = own_streams_flush,
                                               .describe_crash = crash_describe,
                                               .path_for_host = own_path_for_host,
                                               .variable = environment_first_value,
                                               .spare_code = sites_room,
                                               .libc_symbol = libc_symbol,
                                               .renew = renew};

/* Names the sanitizer or valgrind that the process runs under; or NULL. Each has an allocator and
 * signal handlers of its own, which take a contained context's for errors. */
static const char *tool_in_use(void) {
    static const char *const marks[] = {"__asan_init", "__tsan_init", "__msan_init", "__lsan_init"};
    static atomic_bool has_none;
    for (size_t i = 0; !has_none && i < COUNT(marks); i++)
        if (host_symbol(marks[i], NULL))
            return "a sanitizer";
    has_none = true;
    return running_on_valgrind() ? "valgrind" : NULL;
}

berth_status containment_check(void) {
    const char *tool = tool_in_use();
    if (tool)
        return fail(BERTH_SYSTEM,
                    "a context cannot be contained under %s, which must have the heap and the "
                    "crashes to itself; use an ordinary context",
                    tool);
    return BERTH_OK;
}

berth_status containment_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, gates_prepare);
    vectors_measure();
    berth_status status = containment_check();
    status = status ? status : stopping_prepare();
    status = status ? status : descriptors_prepare();
    status = status ? status : libc_prepare();
    status = status ? status : shared_frees_prepare();
    if (status)
        libc_drop_idle();
    else
        crashes_catch();
    return status;
}

static berth_status apply_options(struct context *context, const berth_context_options *options) {
    mappings_of(context)->limit = options->memory_limit;
    context->members.stack_size = options->stack_size;
    berth_status status = folder_begin(context, options->folder);
    for (int number = 0; options->streams && number <= STDERR_FILENO && !status; number++)
        if (options->streams[number] != -1)
            status = descriptor_set_stream(context, number, options->streams[number]);
    if (!status && (options->flags & BERTH_CONTEXT_HOSTS_LOCALE))
        status = environment_give_hosts_locale(context);
    if (!status && options->environment)
        status = environment_give(context, options->environment);
    return status;
}

berth_status containment_begin(struct context *context, const berth_context_options *options) {
    if (!context->contained_states &&
        !(context->contained_states = calloc(1, resources_size(true))))
        return fail_memory();
    members_begin(context);
    resources_begin_contained(context);
    resource_use(context, &thread_ending_resource);
    context->life.ends_threads = true;
    context->containment = &containment;
    berth_status status = apply_options(context, options);
    status = status ? status : start(context);
    if (status) {
        containment_end(context);
        libc_drop_idle();
    }
    return status;
}

void containment_end(struct context *context) {
    resources_end_contained(context);
    context->containment = NULL;
    context->life.ends_threads = context->life.is_contained_for_run = false;
}

berth_usage containment_usage(struct context *context) {
    const struct mappings *ledger = mappings_of(context);
    berth_usage usage = {sizeof usage, ledger->use.charged, ledger->peak, 0,
                         context_count_threads(context, NULL)};
    for (int number = 0; number < descriptors_end(context); number++)
        usage.descriptors += descriptor_is_own(context, number);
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
    if (context_has_visits(context) && context_begin_stop(context, STOPPED_BY_HOST, 0))
        signal_own_thread();
    return BERTH_OK;
}

berth_status context_interrupt(struct context *context) {
    if (!context->containment)
        return fail(BERTH_INVALID, "only a contained context can be interrupted");
    if (context_begin_stop(context, STOPPED_BY_HOST, 0) && innermost_frame())
        signal_own_thread();
    return BERTH_OK;
}

void containment_end_program(struct context *context, int code) {
    context_begin_stop(context, STOPPED_BY_EXIT, code);
    if (!resources_end_threads(context) || context_has_checkpoint(context))
        return;
    resources_quiet(context);
    resources_undo(context);
}
