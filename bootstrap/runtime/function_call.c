/* The work before and after a call through a guarded pointer. pass_any_call (arch/any_call.h) saves
 * the registers and calls `begin`, the target and `end`. Together these do what frame_call does,
 * but the frame lies in a record on the heap: the caller's arguments on the stack have an unknown
 * size, so nothing can be put between them and the target. */
#include "function_call.h"

#include "arch/any_call.h"
#include "base/error.h"
#include "base/macros.h"
#include "base/thread_end.h"
#include "contain/stop/call_stacks.h"
#include "contain/stop/kept_handlers.h"
#include "contain/stop/stopping.h"
#include "contain/stop/visit.h"
#include "contain/stop/watch.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/handle.h"
#include "context/modules.h"
#include "glibc/cancellation.h"
#include "glibc/exceptions.h"
#include "machine.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The state of one call. A thread has a record for each depth of nested calls that it has reached,
 * and reuses them until it ends. */
struct call_record {
    struct any_call any;
    struct frame frame;
    struct call_record *inner; /* the record for the next depth, or NULL */
    berth_handle handle;
    struct entered entered;
    bool has_lock; /* the caller had its language's lock, which is released for the call */
    void *lock_state;
    struct exceptions *exceptions;
    struct exceptions exceptions_before;
    struct watch watch;
};

/* pass_any_call fills the sigjmp_buf that directly follows the struct any_call. */
_Static_assert(offsetof(struct call_record, frame.jump) == sizeof(struct any_call),
               "it must follow");

/* The thread's records, and how its last call has ended. */
static THREAD_LOCAL struct {
    struct call_record *outermost;
    berth_status status;
    int code;
} caller;

berth_status berth_function_status(int *code) {
    if (code && (caller.status == BERTH_EXITED || caller.status == BERTH_CRASHED))
        *code = caller.code;
    return caller.status;
}

static void free_records(void) {
    next_any_call = NULL;
    for (struct call_record *call; (call = caller.outermost); free(call))
        caller.outermost = call->inner;
}

static struct any_call *make_record(void) {
    static const struct thread_end freeing = {THREAD_END_MEMORY, free_records};
    int error = errno;
    struct call_record **link = &caller.outermost;
    while (*link)
        link = &(*link)->inner;
    if ((*link = calloc(1, sizeof **link))) {
        (*link)->frame.restores_mask = true;
        at_thread_end(&freeing);
    } else {
        caller.status = fail_memory();
    }
    errno = error;
    return (struct any_call *)*link;
}

static OUT_OF_LINE void keeping_errno(void (*function)(void)) {
    int error = errno;
    function();
    errno = error;
}

/* Whether the calling thread has the lock of the caller's language, such as Python's. */
static bool has_lock(const berth_function_options *options) {
    void *holder = options->lock_holder ? options->lock_holder() : NULL;
    return holder && holder == options->calling_thread();
}

/* Whether the context's own code makes this call, judged by the return address. A library that is
 * given its own guarded pointer as a callback may longjmp or throw out of it, which would leave a
 * frame behind. So such a call is made without a guard.
 *
 * A tail call from a host's callback would look the same. So this is asked only for the pointers of
 * language runtimes (those with a lock_holder), which make no tail calls. */
static bool comes_from_inside(const struct call_record *call) {
    const struct frame *outer = innermost_frame();
    const struct context *context = call->frame.context;
    return outer && context && outer->context == context &&
           context_contains(context, call->any.return_address);
}

static bool is_contained(const struct frame *frame) {
    return USUALLY(frame->context) && frame->context->containment;
}

/* Takes the record into use and enters the handle. False if the handle is closed. */
static bool enter_handle(struct call_record *call, const struct function *function) {
    next_any_call = (struct any_call *)call->inner;
    call->frame.watch = NULL;
    call->any.copied = 0;
    call->handle = atomic_load_explicit(&function->handle, memory_order_acquire);
    call->entered = handle_enter_with(call->handle, &call->frame);
    return USUALLY(call->entered.slot);
}

static void enter_frame(struct call_record *call) {
    struct frame *frame = &call->frame;
    if ((call->exceptions = thread_exceptions()))
        call->exceptions_before = *call->exceptions;
    frame_prepare(frame);
    if (is_contained(frame))
        visit_begin(frame);
    if (is_contained(frame) && USUALLY(frame->member))
        any_call_use_contexts_stack(&call->any, frame);
    set_innermost_frame(frame);
    cleanup_register(frame->jump);
    frame->can_jump = true;
    atomic_signal_fence(memory_order_seq_cst);
}

static bool has_stopped(const struct frame *frame) {
    return USUALLY(frame->context) && RARELY(frame->context->life.stop);
}

/* A stopped context gets no target, so that pass_any_call goes straight to end_call. */
static struct any_target target_of(const struct call_record *call) {
    return (struct any_target){has_stopped(&call->frame) ? NULL : call->entered.resource, false};
}

static void watch_frame(struct call_record *call, uint32_t flags, uint64_t timeout) {
    if (!(flags || timeout) || !is_contained(&call->frame))
        return;
    if (flags)
        handlers_keep(flags);
    watch_begin(call->frame.watch = &call->watch, flags, timeout);
}

static CALL_PATH OUT_OF_LINE ALL_INLINE struct any_target begin_with_options(struct any_call *any) {
    struct call_record *call = (struct call_record *)any;
    const struct function *function = (const struct function *)call->any.callee;
    if ((call->has_lock = has_lock(&function->options)))
        call->lock_state = function->options.unlock();
    if (!enter_handle(call, function))
        return (struct any_target){NULL, false};
    if (RARELY(!call->has_lock) && function->options.lock_holder && comes_from_inside(call)) {
        berth_handle_leave(call->handle);
        next_any_call = &call->any;
        return (struct any_target){call->entered.resource, true};
    }
    uint64_t timeout = atomic_load_explicit(&function->timeout, memory_order_relaxed);
    watch_frame(call, function->options.flags, timeout);
    enter_frame(call);
    if (RARELY(timeout) && call->frame.watch)
        keeping_errno(watches_check);
    return target_of(call);
}

static CALL_PATH_START OUT_OF_LINE ALL_INLINE struct any_target
begin_plainly(struct call_record *call) {
    call->has_lock = false;
    if (!enter_handle(call, (const struct function *)call->any.callee))
        return (struct any_target){NULL, false};
    enter_frame(call);
    return target_of(call);
}

/* The `begin` of a pointer without options. It still looks for a timeout, since
 * berth_function_set_timeout may set one at any moment. */
static CALL_PATH struct any_target begin_call(struct any_call *any) {
    struct call_record *call = (struct call_record *)any;
    const struct function *function = (const struct function *)any->callee;
    if (atomic_load_explicit(&function->timeout, memory_order_relaxed))
        return begin_with_options(any);
    return begin_plainly(call);
}

static void leave_frame(struct frame *frame) {
    cleanup_unregister(frame->jump);
    set_innermost_frame(frame->outer);
    if (is_contained(frame))
        visit_end(frame);
    if (RARELY(frame->watch && frame->watch->deadline))
        keeping_errno(reminder_cancel);
    /* A thread has one timer for all its calls. This call may have replaced or deleted an outer
     * call's, so that is set again. */
    if (RARELY(frame->outer))
        keeping_errno(watches_check);
}

static berth_status failure_of(const struct call_record *call) {
    const struct frame *frame = &call->frame;
    if (!call->entered.slot)
        return fail(BERTH_CLOSED, "the handle is closed");
    caller.code = frame->ending.code;
    if (!frame->watch || !frame->watch->has_expired)
        return ending_fail(frame->context, frame->ending, "the code");
    return fail(frame->watch->verdict, "the call has %s, and its context is stopped",
                frame->watch->verdict == BERTH_TIMED_OUT ? "run out of time" : "been interrupted");
}

static void tell_of_failure(const berth_function_options *options, bool may_act) {
    void (*tell)(void *) = may_act ? options->on_failure : options->on_failure_without_lock;
    if (tell)
        tell(options->user);
}

/* The language's lock is taken again before the handle is left. So no other thread of the language
 * can unload the context before the caller has read the result. */
static void finish(struct call_record *call, berth_status status) {
    const berth_function_options *options = &((const struct function *)call->any.callee)->options;
    if (call->has_lock)
        options->relock(call->lock_state);
    if (call->entered.slot)
        handle_leave_slot(call->handle, call->entered.slot);
    caller.status = status;
    if (RARELY(status))
        tell_of_failure(options, call->has_lock || !options->lock_holder);
    next_any_call = &call->any;
}

/* Ends a call that was refused, whose context has stopped, or that a jump has left. `jumped` is
 * FRAME_JUMP for berth's own jumps, as from exit(), and 1 for glibc's unwinding of the thread. */
static OUT_OF_LINE void end_badly(struct call_record *call, int jumped) {
    struct frame *frame = &call->frame;
    int error = errno;
    if (call->entered.slot) {
        frame->before.has_mask &= jumped == FRAME_JUMP;
        frame_land(frame);
        leave_frame(frame);
    }
    /* The thread is exiting or cancelled, so the unwinding goes on and the call never returns. */
    if (jumped && jumped != FRAME_JUMP) {
        berth_handle_leave(call->handle);
        next_any_call = &call->any;
        cleanup_go_on(frame->jump);
    }
    /* exit() may have come from a C++ catch block. The thread's record of exceptions would then go
     * on listing that block's exception. */
    if (jumped && call->exceptions)
        *call->exceptions = call->exceptions_before;
    call_clear_result(&call->any.registers,
                      ((const struct function *)call->any.callee)->returns_in_memory);
    finish(call, failure_of(call));
    errno = error;
}

static CALL_PATH ALL_INLINE void end_call(struct any_call *any, int jumped) {
    struct call_record *call = (struct call_record *)any;
    struct frame *frame = &call->frame;
    if (USUALLY(!jumped && call->entered.slot) && is_contained(frame) && !has_stopped(frame))
        visit_flush(frame);
    frame->can_jump = false;
    atomic_signal_fence(memory_order_seq_cst);
    if (RARELY(jumped) || RARELY(!call->entered.slot) || has_stopped(frame)) {
        end_badly(call, jumped);
        return;
    }
    leave_frame(frame);
    finish(call, BERTH_OK);
}

const struct any_callee guarded_callee = {pass_any_call, make_record, begin_call, end_call};

void function_set_options(struct function *function, berth_function_options options) {
    function->options = options;
    function->callee.begin = options.lock_holder || options.flags ? begin_with_options : begin_call;
}
