/* Chooses the stack for each call into a contained context, and maps it at the first need. Moving a
 * guarded pointer's call takes most of the work, since the size of its arguments is unknown. */
#include "call_stacks.h"

#include "arch/any_call.h"
#include "arch/calls.h"
#include "arch/pages.h"
#include "base/macros.h"
#include "contain/heap/addresses.h"
#include "contain/heap/mappings.h"
#include "contain/kernel/settings.h"
#include "contain/libc/copy.h"
#include "contain/libc/own_threads.h"
#include "contain/libc/template.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "glibc/shelter.h"
#include "visit.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

enum {
    CALLERS_GAP = 64 << 10,
    ALWAYS_USED = 32 << 10
};

/* The gap below the stack is an eighth of a granule, so that even a huge frame faults and does not
 * step over it. */
static OUT_OF_LINE struct stack_bounds new_stack(struct context *context, size_t size) {
    int error = errno;
    uintptr_t low = mappings_set_aside(context, page_up(size), GRANULE / 8);
    errno = error;
    return (struct stack_bounds){low, low ? low + page_up(size) : 0};
}

/* A run has a stack apart, since its threads may go on using main's variables after exit(). */
static void find_own_stack(const struct frame *frame, struct member *member) {
    struct context_members *all = &frame->context->members;
    if (frame->is_run && !all->run_stack.high)
        all->run_stack = new_stack(
            frame->context, all->stack_size ? all->stack_size : setting_stack_size(frame->context));
    if (frame->is_run)
        member->stack = all->run_stack;
    else if (all->stack_size && !member->stack.high)
        member->stack = new_stack(frame->context, all->stack_size);
}

/* Sets the copy's __libc_stack_end, which garbage collectors take for the bottom of the first
 * thread's stack. */
static void set_stack_end(const struct frame *frame, uintptr_t end) {
    struct libc_cells *cells = libc_cells(frame->context);
    if (RARELY(cells->stack_end != end) && !frame->member->is_own)
        cells->stack_end = end;
}

/* Gives the address at which the call's frames are to begin. A signal handler, or a call that has
 * come back into the context, stays where it is. */
static uintptr_t choose_stack(struct frame *frame, uintptr_t here) {
    struct member *member = frame->member;
    if (frame->is_handler || member->depth > 1)
        return here;
    if (frame->is_run || frame->context->members.stack_size)
        find_own_stack(frame, member);
    if (member->stack.high) {
        frame->before.stack = stack_bounds_exchange(member->stack);
        member->has_used_stack = true;
        set_stack_end(frame, member->stack.high);
        return member->stack.high;
    }
    struct stack_bounds bounds = stack_bounds_current();
    size_t gap = here > bounds.low && here < bounds.high ? (here - bounds.low) / 16 : 0;
    set_stack_end(frame, bounds.high);
    return here - (gap < CALLERS_GAP ? gap : CALLERS_GAP);
}

void call_on_contexts_stack(struct frame *frame, void (*function)(void *), void *argument) {
    enum {
        OWN_FRAMES = 512 /* this function's, and the next one's */
    };
    uintptr_t here = (uintptr_t)__builtin_frame_address(0) - OWN_FRAMES;
    if (frame->is_thread && frame->member->own && frame->member->depth == 1)
        frame->member->own->real_stack_end = here;
    call_behind_barrier_on(function, argument,
                           (void *)(choose_stack(frame, here) & ~(uintptr_t)15));
    visit_flush(frame);
}

/* The size of a call's arguments is not known, but they lie in the caller's frame. The unwinder
 * gives that frame's size, and `frame_sizes` caches it by the return address. An entry has that
 * address, shifted, and below it the flag and the size in units. */
enum {
    UNIT = 16,
    UNKNOWN_SIZE = (1 << 15) - 1,
    HAS_FRAME_POINTER = 1 << 15,
    ADDRESS_SHIFT = 16
};

static _Atomic uint64_t frame_sizes[1024] LARGE;

struct measuring {
    const struct any_call *call;
    bool has_seen_caller;
    uint64_t entry;
};

static _Unwind_Reason_Code measure_frame(struct _Unwind_Context *unwinding, void *argument) {
    struct measuring *measuring = argument;
    const struct any_call *call = measuring->call;
    size_t size = _Unwind_GetCFA(unwinding) - (uintptr_t)call->stack;
    if (!measuring->has_seen_caller) {
        measuring->has_seen_caller = size == 0 && _Unwind_GetIP(unwinding) == call->return_address;
        return _URC_NO_REASON;
    }
    if (size && size / UNIT < UNKNOWN_SIZE - 1)
        measuring->entry = (size + UNIT - 1) / UNIT;
    if (call_frame_pointer(&call->registers) - (uintptr_t)call->stack <= size)
        measuring->entry |= HAS_FRAME_POINTER;
    return _URC_NORMAL_STOP;
}

static OUT_OF_LINE uint64_t measure_caller(const struct any_call *call) {
    struct measuring measuring = {call, .entry = UNKNOWN_SIZE};
    int error = errno;
    _Unwind_Backtrace(measure_frame, &measuring);
    errno = error;
    return call->return_address << ADDRESS_SHIFT | measuring.entry;
}

/* Gives 0 if the size is not known. A frame with a frame pointer may be larger each time, as
 * libffi's is, so it is taken to reach as far as that pointer. */
static size_t callers_frame_size(const struct any_call *call) {
    _Atomic uint64_t *place =
        &frame_sizes[(call->return_address ^ call->return_address >> 10) % COUNT(frame_sizes)];
    uint64_t entry = atomic_load_explicit(place, memory_order_relaxed);
    if (RARELY(entry >> ADDRESS_SHIFT != call->return_address))
        *place = entry = measure_caller(call);
    size_t size = (entry & UNKNOWN_SIZE) == UNKNOWN_SIZE ? 0 : (entry & UNKNOWN_SIZE) * UNIT;
    uintptr_t pointer = call_frame_pointer(&call->registers);
    if (size && (entry & HAS_FRAME_POINTER) && pointer > (uintptr_t)call->stack + size &&
        is_on_own_stack((void *)pointer))
        size = (pointer - (uintptr_t)call->stack) & -(size_t)UNIT;
    return size;
}

/* If the caller has no unwind tables, the call stays on the caller's stack, where the arguments
 * are. Otherwise their copy gets the same alignment as they have, up to that of the widest
 * vector. */
void any_call_use_contexts_stack(struct any_call *call, struct frame *frame) {
    enum {
        WIDEST_ARGUMENT = 64
    };
    uintptr_t here = (uintptr_t)call->stack;
    size_t size = frame->member->depth == 1 ? callers_frame_size(call) : 0;
    uintptr_t top = size ? choose_stack(frame, here) : here;
    if (top == here)
        return;
    call->copied = size;
    call->target_stack = (void *)(((top - size) & -(uintptr_t)WIDEST_ARGUMENT) - WIDEST_ARGUMENT +
                                  here % WIDEST_ARGUMENT);
}

/* Zeroes a stack. The top `written` bytes are overwritten, which is quicker than faulting them in
 * again. The rest goes back to the kernel. */
static void clear_stack(struct stack_bounds stack, size_t written) {
    size_t size = stack.high - stack.low;
    written = written < size ? written : size;
    if (!size)
        return;
    memset((void *)(stack.high - written), 0, written);
    madvise((void *)stack.low, size - written, MADV_DONTNEED);
}

void call_stacks_clear(struct context *context) {
    clear_stack(context->members.run_stack, 0);
    FOR_EACH_MEMBER (member, context) {
        if (!member->is_own && member->has_used_stack)
            clear_stack(member->stack, ALWAYS_USED);
        member->has_used_stack = false;
    }
}
