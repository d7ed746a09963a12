/* Makes a followed system call in the kernel. Signals are held while berth serves a call
 * (dispatch.c), so a call that may block lets them in again for as long as it waits. */
#include "call.h"

#include "arch/signal_frames.h"
#include "base/macros.h"
#include "context/frame.h"
#include "context/members.h"
#include "machine.h"
#include "signals/delivery.h"
#include "signals/state.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

long call_now(const struct call *call) {
    return system_call_with(call->number, call->a);
}

/* A thread whose frames end in this function is at a safe point. stop/safe_points.c looks for the
 * function in a backtrace, so it must not be inlined. */
OUT_OF_LINE long call_waiting(const struct call *call) {
    const uintptr_t *a = call->a;
    set_waiting(true);
    signals_release();
    if (call->has_async_cancellation) /* NOLINTNEXTLINE(cert-pos47-c): as libc had it */
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    system_call_note(call->number, a[0]);
    long result = call->make ? call->make(call->cancellation, call->number, a[0], a[1], a[2], a[3],
                                          a[4], a[5])
                             : system_call_with(call->number, a);
    if (call->has_async_cancellation)
        pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, NULL);
    signals_hold();
    set_waiting(false);
    return result;
}

long call_other_waiting(const struct call *call, long number, const uintptr_t arguments[6]) {
    struct call other = *call;
    other.number = number;
    memcpy(other.a, arguments, sizeof other.a);
    return call_waiting(&other);
}

/* The context's mask is only a record, so the kernel is given the thread's real one. STOP_SIGNAL is
 * blocked until the kernel is in the call. Otherwise a signal that the new mask lets in could be
 * handled before the wait began, and would not end it. */
long call_with_mask(struct call *call, size_t position, uint64_t mask) {
    uint64_t real = real_mask_set(SIG_BLOCK, signal_bit(STOP_SIGNAL)) & ~signal_bit(STOP_SIGNAL);
    uint64_t before = call->member->mask;
    uintptr_t with_size[2] = {(uintptr_t)&real, sizeof real};
    bool is_indirect = call->number == SYS_pselect6 || call->number == SYS_io_pgetevents;
    call->a[position] = is_indirect ? (uintptr_t)with_size : (uintptr_t)&real;
    member_set_mask(call->context, call->member, mask);
    long result = call_waiting(call);
    member_set_mask(call->context, call->member, before);
    real_mask_set(SIG_UNBLOCK, signal_bit(STOP_SIGNAL));
    return result;
}

long guest_read_text(char *to, uintptr_t from, size_t size) {
    for (size_t done = 0, step = 0; done < size; done += step) {
        step = SMALLEST_PAGE - (from + done) % SMALLEST_PAGE;
        step = step < size - done ? step : size - done;
        if (!guest_read(to + done, from + done, step))
            return -1;
        const char *end = memchr(to + done, '\0', step);
        if (end)
            return end - to;
    }
    return (long)size;
}
