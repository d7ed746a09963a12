#include "function_call.h"

#include "any_call.h"
#include "base/error.h"
#include "base/macros.h"
#include "base/thread_end.h"
#include "contain/kept_handlers.h"
#include "contain/stopping.h"
#include "contain/watch.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/handle.h"
#include "context/modules.h"
#include "glibc/cancellation.h"
#include "glibc/exceptions.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A thread has one for each depth of calls that it has reached. */
struct call {
    struct any_call any;
    struct frame frame;
    struct call *inner;
    berth_handle handle; /* 0 if the call is refused */
    bool has_lock;
    void *lock_state;
    struct exceptions *exceptions;
    struct exceptions exceptions_before;
    struct watch watch;
};

_Static_assert(offsetof(struct call, frame.jump) == sizeof(struct any_call), "it must follow");

static THREAD_LOCAL struct {
    struct call *outermost;
    berth_status status;
    int code;
} this_thread;

berth_status berth_function_status(int *code) {
    if (code && (this_thread.status == BERTH_EXITED || this_thread.status == BERTH_CRASHED))
        *code = this_thread.code;
    return this_thread.status;
}

static void free_records(void) {
    next_any_call = NULL;
    for (struct call *call; (call = this_thread.outermost); free(call))
        this_thread.outermost = call->inner;
}

static struct any_call *make_record(void) {
    static const struct thread_end freeing = {THREAD_END_MEMORY, free_records};
    int error = errno;
    struct call **link = &this_thread.outermost;
    while (*link)
        link = &(*link)->inner;
    if ((*link = calloc(1, sizeof **link))) {
        (*link)->frame.restores_mask = true;
        at_thread_end(&freeing);
    } else {
        this_thread.status = fail_memory();
    }
    errno = error;
    return (struct any_call *)*link;
}

static __attribute__((noinline)) void keeping_errno(void (*function)(void)) {
    int error = errno;
    function();
    errno = error;
}

static bool has_lock(const berth_function_options *options) {
    void *holder = options->lock_holder ? options->lock_holder() : NULL;
    return holder && holder == options->calling_thread();
}

/* A library that is given its own function as a callback may longjmp or throw out of it. A tail
 * call from a host's callback would look the same, so this is only for runtimes, which make none.
 */
static bool comes_from_inside(const struct call *call) {
    const struct frame *outer = innermost_frame();
    const struct context *context = call->frame.context;
    return outer && context && outer->context == context &&
           context_contains(context, call->any.return_address);
}

/* False if the context has stopped. */
static bool enter_frame(struct call *call, const struct function *function) {
    struct frame *frame = &call->frame;
    uint64_t timeout = atomic_load_explicit(&function->timeout, memory_order_relaxed);
    frame->watch = NULL;
    if ((function->options.flags || timeout) && frame->context && frame->context->containment) {
        if (function->options.flags)
            handlers_keep(function->options.flags);
        watch_begin(frame->watch = &call->watch, function->options.flags, timeout);
    }
    if ((call->exceptions = thread_exceptions()))
        call->exceptions_before = *call->exceptions;
    frame->stack = call->any.stack;
    frame_push(frame);
    cleanup_register(frame->jump);
    frame->can_jump = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (frame->watch && timeout)
        keeping_errno(watches_check);
    return !frame->context || !frame->context->life.stop;
}

static struct any_target begin(struct any_call *any) {
    struct call *call = (struct call *)any;
    const struct function *function = (const struct function *)any->callee;
    next_any_call = (struct any_call *)call->inner;
    if ((call->has_lock = has_lock(&function->options)))
        call->lock_state = function->options.unlock();
    berth_handle handle = atomic_load_explicit(&function->handle, memory_order_relaxed);
    void *target = handle_enter_with(handle, &call->frame);
    if (!(call->handle = target ? handle : 0))
        return (struct any_target){NULL, false};
    if (call->has_lock || !function->options.lock_holder || !comes_from_inside(call))
        return (struct any_target){enter_frame(call, function) ? target : NULL, false};
    berth_handle_leave(handle);
    next_any_call = any;
    return (struct any_target){target, true};
}

static inline void leave_frame(struct frame *frame) {
    cleanup_unregister(frame->jump);
    frame_pop(frame);
    if (frame->watch && frame->watch->deadline)
        keeping_errno(stop_self_no_more);
    /* An inner call's end may have taken the timer of an outer one. */
    if (frame->outer)
        keeping_errno(watches_check);
}

static berth_status failure_of(const struct call *call) {
    const struct frame *frame = &call->frame;
    if (!call->handle)
        return fail(BERTH_CLOSED, "the handle is closed");
    this_thread.code = frame->ending.code;
    if (!frame->watch || !frame->watch->has_expired)
        return ending_fail(frame->context, frame->ending, "the code");
    return fail(frame->watch->verdict, "the call has %s, and its context is stopped",
                frame->watch->verdict == BERTH_TIMED_OUT ? "run out of time" : "been interrupted");
}

/* The handle is left with the lock taken, so that the result can be read before any unload. */
static inline void finish(struct call *call, berth_status status) {
    const berth_function_options *options = &((const struct function *)call->any.callee)->options;
    if (call->has_lock)
        options->relock(call->lock_state);
    berth_handle_leave(call->handle);
    this_thread.status = status;
    if (status && options->on_failure && (call->has_lock || !options->lock_holder))
        options->on_failure(options->user);
    next_any_call = &call->any;
}

static __attribute__((noinline)) void end_badly(struct call *call, int jumped) {
    struct frame *frame = &call->frame;
    int error = errno;
    if (call->handle) {
        frame->before.has_mask &= jumped == FRAME_JUMP;
        frame_land(frame);
        leave_frame(frame);
    }
    if (jumped && jumped != FRAME_JUMP) {
        berth_handle_leave(call->handle);
        next_any_call = &call->any;
        cleanup_go_on(frame->jump);
    }
    /* exit() may have come from a handler of an exception, which has then not ended. */
    if (jumped && call->exceptions)
        *call->exceptions = call->exceptions_before;
    any_call_clear_result(&call->any);
    finish(call, failure_of(call));
    errno = error;
}

static void end(struct any_call *any, int jumped) {
    struct call *call = (struct call *)any;
    struct frame *frame = &call->frame;
    frame->can_jump = false;
    atomic_signal_fence(memory_order_seq_cst);
    if (jumped || !call->handle || (frame->context && frame->context->life.stop)) {
        end_badly(call, jumped);
        return;
    }
    leave_frame(frame);
    finish(call, BERTH_OK);
}

const struct any_callee guarded_callee = {make_record, begin, end};
