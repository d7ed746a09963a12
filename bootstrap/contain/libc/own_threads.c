/* The life of a context's thread, from pthread_create to the end of the real thread
 * (`real_thread_main`). When the start function pauses, stops or ends, the real thread waits for
 * orders: to go on from a saved place, or to end. thread_calls.c has the calls that name such a
 * thread. */
#include "own_threads.h"

#include "arch/calls.h"
#include "arch/pages.h"
#include "arch/signal_frames.h"
#include "base/lock.h"
#include "base/macros.h"
#include "berth.h"
#include "contain/heap/addresses.h"
#include "contain/heap/mappings.h"
#include "contain/kernel/dispatch.h"
#include "contain/kernel/settings.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/holds.h"
#include "context/members.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/thread_tasks.h"
#include "context/threads.h"
#include "glibc/cancellation.h"
#include "glibc/robust_list.h"
#include "glibc/shelter.h"
#include "glibc/thread_record.h"
#include "hooks/keys.h"
#include "machine.h"
#include "signals/sending.h"
#include "signals/state.h"

#include <alloca.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

static bool is_contexts_memory(void *context, uintptr_t address) {
    return address_owner(address) == context || context_contains(context, address);
}

void member_abandon_mutexes(struct context *context, const struct member *member) {
    if (member->thread > 0)
        robust_list_abandon(member->robust_list, is_contexts_memory, context);
}

static void wake(atomic_int *word) {
    SYSTEM_CALL(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void own_thread_settle_locked(struct member *member) {
    struct own_thread *own = member->own;
    if (own->saves || !own->has_ended)
        return;
    if (!own->has_left) {
        own->orders++;
        wake(&own->orders);
    } else if (own->is_claimed && member->thread) {
        pthread_detach((pthread_t)member->handle);
        member_release(member);
    }
}

void own_thread_claim_locked(struct member *member) {
    member->own->is_claimed = true;
    own_thread_settle_locked(member);
}

static void free_paused(struct paused_thread *paused) {
    free(paused->machine);
    free(paused->real_stack_bytes);
    free(paused);
}

void paused_thread_release(struct paused_thread *paused) {
    if (paused && --paused->references == 0)
        free_paused(paused);
}

bool own_thread_pause(struct frame *frame, void *machine) {
    struct own_thread *own = frame->member->own;
    struct paused_thread *paused = malloc(sizeof *paused);
    size_t size = own->real_stack_start - own->real_stack_end;
    if (!paused)
        return false;
    signal_frame_repeat_call(machine);
    *paused = (struct paused_thread){signal_frame_copy(machine),
                                     frame,
                                     {own->real_stack_end, own->real_stack_start},
                                     malloc(size),
                                     thread_record_read(),
                                     .side_stack = side_stack_exchange((struct side_stack){0}),
                                     .error = errno,
                                     .references = 1};
    side_stack_exchange(paused->side_stack);
    if (!paused->machine || !paused->real_stack_bytes) {
        free_paused(paused);
        return false;
    }
    memcpy(paused->real_stack_bytes, (void *)own->real_stack_end, size);
    /* Registering stores the thread's latest cleanup handler in the buffer. go_on unregisters the
     * same buffer, which makes that handler the latest again. */
    cleanup_register(paused->cleanups);
    cleanup_unregister(paused->cleanups);
    own->paused = paused;
    return true;
}

static void return_from_signal(void *error, siginfo_t *info, ucontext_t *machine) {
    (void)info, (void)machine;
    errno = *(int *)error;
}

/* Makes the calling thread go on where it paused. It puts the real stack back, enters the frame
 * again, and returns from the saved signal frame. Signals are blocked until that return, so that a
 * STOP_SIGNAL finds the thread back in the context's code. */
static OUT_OF_LINE _Noreturn void go_on(struct member *member, const struct paused_thread *from) {
    struct context *context = member->own->context;
    struct frame *frame = from->frame;
    real_mask_set(SIG_BLOCK, ~CRASH_SIGNALS);
    memcpy((void *)from->real_stack.low, from->real_stack_bytes,
           from->real_stack.high - from->real_stack.low);
    context->life.threads_running++;
    context->containment->enter(frame);
    frame->before.stack = stack_bounds_exchange(member->stack);
    set_innermost_frame(frame);
    cleanup_unregister((struct __jmp_buf_tag *)from->cleanups);
    thread_record_revive(from->record);
    side_stack_exchange(from->side_stack);
    if (context->life.stop || signal_is_due(context, member))
        thread_ring(member->thread);
    signal_frame_move(from->machine, &(siginfo_t){0},
                      (uintptr_t)__builtin_frame_address(0) - SMALLEST_PAGE, return_from_signal,
                      &from->error, sizeof from->error);
}

/* The thread keeps a reference to `from` until it is next resumed or ends, since go_on reads that
 * record to the last. */
void own_thread_resume(struct member *member, struct paused_thread *from) {
    struct own_thread *own = member->own;
    from->references += from != own->paused;
    paused_thread_release(own->resumed);
    lock();
    own->next = own->resumed = from;
    own->paused = NULL;
    own->hold->is_idle = false;
    own->has_ended = false;
    own->orders++;
    unlock();
    wake(&own->orders);
}

/* The real thread waits here once its function has paused, stopped or ended. Gives where it is to
 * go on, or NULL once no checkpoint needs it. After NULL, the member may be another thread's. */
static const struct paused_thread *await_orders(struct member *member) {
    struct own_thread *own = member->own;
    lock();
    own->hold->is_idle = true;
    if (!own->paused) {
        own->has_ended = true;
        wake(&own->has_ended);
    }
    while (!own->next && (own->saves || !own->has_ended)) {
        int orders = own->orders;
        unlock();
        SYSTEM_CALL(SYS_futex, &own->orders, FUTEX_WAIT_PRIVATE, orders);
        lock();
    }
    const struct paused_thread *next = own->next;
    own->next = NULL;
    own->has_left = !next;
    if (!next) {
        /* The stack in the context is unmapped, but the thread may enter the context once more: in
         * a forked child, the last thread runs the exit handlers. */
        member->stack = (struct stack_bounds){0};
        member_stop_clock(member);
        paused_thread_release(own->resumed);
        own->resumed = NULL;
        own_thread_settle_locked(member);
    }
    unlock();
    return next;
}

static void unmap_stack(struct context *context, const struct member *member) {
    struct mappings *ledger = mappings_lock(context);
    if (mappings_allow(ledger, 0, 0))
        mappings_unmap(ledger, member->own->mapped.low, member->own->mapped.high);
    mappings_unlock(ledger);
}

/* Runs the thread's destructors, while it still counts as the context's, and releases its robust
 * mutexes and its stack. */
static void finish(struct context *context, struct member *member) {
    for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS && !context->life.stop; round++) {
        bool has_run_tasks = thread_tasks_run(context);
        if (!keys_destroy_values(context) && !has_run_tasks)
            break;
    }
    member_abandon_mutexes(context, member);
    /* After a stop, another thread may be using the stack until it stops too. */
    if (!context->life.stop)
        unmap_stack(context, member);
}

static void call_start(void *argument) {
    struct own_thread *own = argument;
    own->result = own->start(own->argument);
}

/* Runs the start function. pthread_exit and a cancellation unwind only as far as the cleanup
 * handler here, so the real thread lives on for a restore. */
static OUT_OF_LINE void run(struct own_thread *own) {
    sigjmp_buf ending;
    struct thread_record fresh = thread_record_read();
    own->real_stack_start = (uintptr_t)__builtin_dwarf_cfa();
    if (!sigsetjmp(ending, false)) {
        cleanup_register(ending);
        thread_run(own->context, call_start, own);
    }
    cleanup_unregister(ending);
    thread_record_revive(fresh);
    cancellation_off();
}

/* go_on copies the saved frames back to the real stack, where its own frame would lie. So it is
 * called from below that part. */
static OUT_OF_LINE void go_on_from_below(struct member *member, const struct paused_thread *from) {
    *(volatile char *)alloca(from->real_stack.high - from->real_stack.low) = 0;
    go_on(member, from);
}

/* The start function of the real thread. Signals from outside are the host's, so `real_mask` blocks
 * them, unless the context has the process to itself. */
static void *real_thread_main(void *argument) {
    struct member *member = argument;
    struct own_thread *own = member->own;
    struct context *context = own->context;
    thread_hold_begin(own->hold, context->id);
    member_begin(member);
    real_mask_set(SIG_SETMASK, own->real_mask);
    side_stack_exchange((struct side_stack){(void *)own->mapped.high});
    run(own);
    side_stack_exchange((struct side_stack){0});
    if (!own->paused)
        finish(context, member);
    const struct paused_thread *next = await_orders(member);
    if (next)
        go_on_from_below(member, next);
    thread_tasks_forget(context);
    keys_forget_values();
    return NULL;
}

/* The attributes that the real thread takes from those that the context has given. It does not take
 * the stack, and is always joinable. */
struct scheduling {
    int inheritance;
    int policy;
    struct sched_param priority;
    cpu_set_t processors;
    bool has_processors;
};

static void read_scheduling(struct scheduling *to, const pthread_attr_t *from) {
    pthread_attr_getinheritsched(from, &to->inheritance);
    pthread_attr_getschedpolicy(from, &to->policy);
    pthread_attr_getschedparam(from, &to->priority);
    to->has_processors =
        pthread_attr_getaffinity_np(from, sizeof to->processors, &to->processors) == 0 &&
        CPU_COUNT(&to->processors) < CPU_SETSIZE;
}

static void write_scheduling(pthread_attr_t *to, const struct scheduling *from) {
    if (from->inheritance == PTHREAD_EXPLICIT_SCHED) {
        pthread_attr_setinheritsched(to, from->inheritance);
        pthread_attr_setschedpolicy(to, from->policy);
        pthread_attr_setschedparam(to, &from->priority);
    }
    if (from->has_processors)
        pthread_attr_setaffinity_np(to, sizeof from->processors, &from->processors);
}

static int start_real(struct member *member, pthread_t *thread,
                      const struct scheduling *scheduling) {
    enum {
        REAL_STACK = 512 << 10
    };
    pthread_attr_t real;
    int error = EINVAL;
    uint64_t mask = real_mask_set(SIG_BLOCK, ~CRASH_SIGNALS);
    if (member->own->context->life.has_process && member->own->real_mask == UINT64_MAX)
        member->own->real_mask = mask;
    /* glibc puts the host's thread-local data on the real stack, and gives EINVAL if that does not
     * fit. A larger stack is tried then. */
    for (size_t size = REAL_STACK; error == EINVAL && size <= (size_t)REAL_STACK << 8; size <<= 4) {
        pthread_attr_init(&real);
        pthread_attr_setstacksize(&real, size);
        write_scheduling(&real, scheduling);
        error = pthread_create(thread, &real, real_thread_main, member);
        pthread_attr_destroy(&real);
    }
    real_mask_set(SIG_SETMASK, mask);
    return error;
}

struct request {
    struct context *context;
    pthread_t *thread;
    const struct thread_start *start;
    struct stack_bounds stack; /* if `low` is 0, `high` is the size of a stack to map */
    struct scheduling scheduling;
    uint64_t mask;
    bool has_mask;
    int detach_state;
    int error;
};

static bool prepare_member(const struct request *request, struct member *member) {
    /* Signals 32 and 33, by which glibc cancels threads and changes their ids. */
    const uint64_t for_glibc = (uint64_t)3 << 31;
    struct context *context = request->context;
    if (!member->own && !(member->own = malloc(sizeof *member->own)))
        return false;
    *member->own =
        (struct own_thread){context,
                            request->start->function,
                            request->start->argument,
                            PTHREAD_CANCELED,
                            .real_mask = ~(CRASH_SIGNALS | for_glibc),
                            .is_claimed = request->detach_state == PTHREAD_CREATE_DETACHED};
    /* UINT64_MAX has start_real fill in the creator's mask. */
    if (context->life.has_process)
        member->own->real_mask = request->has_mask ? request->mask & ~for_glibc : UINT64_MAX;
    member->mask = request->mask & ~UNBLOCKABLE;
    size_t size = request->stack.low ? 0 : page_up(request->stack.high);
    struct stack_bounds mapped = mappings_add_stack(context, size + SIDE_STACK_SIZE);
    member->own->mapped = mapped;
    member->stack = size ? (struct stack_bounds){mapped.low, mapped.low + size} : request->stack;
    return mapped.low &&
           (member->own->hold = thread_hold_new(HOLD_THREAD, as_address(request->start->shown)));
}

static berth_status start_thread(void *argument) {
    struct request *request = argument;
    struct member *member = member_reserve(request->context, true);
    if (member && prepare_member(request, member)) {
        struct hold *hold = member->own->hold;
        unsigned serial = member->serial;
        lock();
        hold_add_locked(request->context, hold);
        unlock();
        request->error = start_real(member, request->thread, &request->scheduling);
        /* The caller may use the new id at once, so the member must show the thread first.
         * member_begin counts up the serial, and that stays changed even if the thread has ended
         * again. */
        while (!request->error && member->serial == serial)
            sched_yield();
        if (!request->error)
            return BERTH_OK;
        thread_hold_drop(hold);
    }
    if (member && member->own)
        unmap_stack(request->context, member);
    if (member)
        member_release(member);
    return BERTH_OK;
}

/* The attributes are read before anything is held, since careless code passes some that make libc
 * fault. */
static void read_attributes(struct request *request, const pthread_attr_t *attributes) {
    sigset_t mask;
    void *stack = NULL;
    size_t size = 0;
    read_scheduling(&request->scheduling, attributes);
    pthread_attr_getdetachstate(attributes, &request->detach_state);
    pthread_attr_getstack(attributes, &stack, &size);
    /* glibc keeps the top of a given stack, and reports that less the size. So the sum is 0 unless
     * a stack has been given. */
    if ((uintptr_t)stack + size)
        request->stack =
            (struct stack_bounds){(uintptr_t)stack, ((uintptr_t)stack + size) & ~(uintptr_t)15};
    else if (size)
        request->stack.high = size;
    if ((request->has_mask = pthread_attr_getsigmask_np(attributes, &mask) == 0))
        memcpy(&request->mask, &mask, sizeof request->mask);
}

int own_thread_start(struct context *context, pthread_t *thread, const pthread_attr_t *attributes,
                     const struct thread_start *start) {
    struct member *creator = member_of(context);
    struct request request = {context,
                              thread,
                              start,
                              .stack.high = setting_stack_size(context),
                              .mask = creator ? creator->mask : 0,
                              .error = EAGAIN};
    if (attributes)
        read_attributes(&request, attributes);
    if (!context->life.stop)
        call_sheltered(start_thread, &request);
    return request.error;
}

/* Stops the context, so that its destructors do not run. */
static void skip_destructors_after_loss(struct context *context) {
    if (context_has_lost_a_thread(context))
        context->containment->stop(context, STOPPED_FOR_UNLOAD, 0);
}

/* Lets the real threads end, and waits for them. By now the context's threads have all ended or
 * been stopped, and no checkpoint is left. */
static void let_all_go(struct context *context) {
    lock();
    FOR_EACH_MEMBER (member, context)
        if (member->own && member->thread > 0)
            own_thread_claim_locked(member);
    unlock();
    while (context_has_real_threads(context))
        sched_yield();
    FOR_EACH_MEMBER (member, context)
        if (!member->is_own)
            member_abandon_mutexes(context, member);
}

const struct resource own_thread_resource = {NO_RESOURCE_STATE, .is_contained = true,
                                             .destroy = skip_destructors_after_loss,
                                             .undo = let_all_go};
