/* Walks the stack with _Unwind_Backtrace, as far as berth's call into the context. It guards
 * against the two dangers of doing so in a handler: a fault in the unwinder, and the unwinder's own
 * lock. */
#include "backtrace.h"

#include "arch/any_call.h"
#include "arch/calls.h"
#include "base/lock.h"
#include "base/macros.h"
#include "context/events.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "registers.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <unwind.h>

static THREAD_LOCAL sigjmp_buf *volatile way_back;

static _Atomic(void *) libc_abort;

/* Once code has registered unwind tables, the unwinder searches them under a lock. A handler that
 * unwinds while its own thread has that lock would wait for ever, so berth tracks the lock. */
static THREAD_LOCAL struct {
    volatile bool is_busy; /* from before it is taken until after it is released */
    pthread_mutex_t *volatile held;
} unwinder;

static int lock_unwinder(pthread_mutex_t *mutex) {
    unwinder.is_busy = true;
    int error = pthread_mutex_lock(mutex);
    unwinder.held = mutex;
    return error;
}

static int unlock_unwinder(pthread_mutex_t *mutex) {
    unwinder.held = NULL;
    int error = pthread_mutex_unlock(mutex);
    unwinder.is_busy = false;
    return error;
}

bool unwinder_is_busy(void) {
    return unwinder.is_busy;
}

void unwinder_abandon(void) {
    if (unwinder.held)
        unlock_unwinder(unwinder.held);
}

/* Diverts the unwinder's calls to lock and unlock its mutex. An unwinder that is linked into the
 * host shares its imports with other code, and is left alone. */
static void watch_unwinder(void) {
    static const struct diversion diversions[] = {
        {"pthread_mutex_lock", (any_function)lock_unwinder},
        {"pthread_mutex_unlock", (any_function)unlock_unwinder}};
    Dl_info info;
    struct link_map *map = NULL;
    if (!dladdr1(as_address((any_function)_Unwind_Backtrace), &info, (void **)&map,
                 RTLD_DL_LINKMAP) ||
        !is_runtime_library(basename(map->l_name)))
        return;
    lock();
    link_map_divert(map, diversions, COUNT(diversions));
    unlock();
}

struct walk {
    struct backtrace *out;
    uintptr_t first; /* the interrupted address, until the walk has passed the handler's frames */
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument) {
    struct walk *walk = argument;
    struct backtrace *out = walk->out;
    int is_interrupted = 0;
    uintptr_t code = _Unwind_GetIPInfo(frame, &is_interrupted);
    if (walk->first && (code != walk->first || !is_interrupted))
        return _URC_NO_REASON;
    /* An unwinder may give the signal's frame as the stack of the code that it has interrupted. */
    uintptr_t stack = walk->first ? out->frames[--out->count].stack : _Unwind_GetCFA(frame);
    walk->first = 0;
    uintptr_t function =
        code ? (uintptr_t)_Unwind_FindEnclosingFunction((void *)(code + (is_interrupted != 0))) : 0;
    out->is_whole =
        (function == (uintptr_t)call_behind_barrier ||
         function == (uintptr_t)call_behind_barrier_on || function == (uintptr_t)pass_any_call) &&
        !is_interrupted;
    if (out->is_whole || !code)
        return _URC_NORMAL_STOP;
    out->frames[out->count++] = (struct stack_frame){code, stack, function, is_interrupted};
    return out->count < MOST_FRAMES ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

void backtrace_take(struct backtrace *out, const void *machine) {
    sigjmp_buf here;
    struct walk walk = {out, machine ? interrupted_code(machine) : 0};
    out->count = machine != NULL;
    out->is_whole = false;
    if (machine)
        out->frames[0] = (struct stack_frame){walk.first, interrupted_stack(machine), 0, true};
    if (!sigsetjmp(here, 0)) {
        way_back = &here;
        if ((!machine || walk.first) && !unwinder.is_busy)
            _Unwind_Backtrace(add_frame, &walk);
    }
    way_back = NULL;
}

void backtrace_catch_fault(void) {
    if (!way_back)
        return;
    unwinder_abandon();
    siglongjmp(*way_back, 1);
}

void backtrace_prepare(void) {
    if (libc_abort)
        return;
    watch_unwinder();
    libc_abort = quiet_lookup(libc_handle(), "abort", NULL);
}

bool backtrace_has_abort(const struct backtrace *trace) {
    for (size_t i = 0; i < trace->count; i++)
        if (trace->frames[i].function == (uintptr_t)libc_abort)
            return true;
    return false;
}
