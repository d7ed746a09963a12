/* Backtraces of the calling thread, which a signal handler can take even if the stack is damaged.
 * They serve to report a crash, and to judge whether a thread is at a safe point. */
#ifndef BERTH_CONTAIN_STOP_BACKTRACE_H
#define BERTH_CONTAIN_STOP_BACKTRACE_H

#include "context/events.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MOST_FRAMES = 48
};

struct backtrace {
    size_t count;
    struct stack_frame {
        uintptr_t code; /* the address at which the frame goes on */
        uintptr_t stack;
        uintptr_t function;  /* 0 for code without unwind tables */
        bool is_interrupted; /* by a signal, and not by a call */
    } frames[MOST_FRAMES];
    bool is_whole; /* the walk has reached berth's call into the context */
};

void backtrace_prepare(void);
/* Whether one of the frames is abort() of the host's libc. */
bool backtrace_has_abort(const struct backtrace *trace);
/* Begins where the signal with that `machine` has interrupted the thread, or for NULL at the
 * caller. */
void backtrace_take(struct backtrace *out, const void *machine);
/* For the handler of faults. If the fault has come from unwinding a damaged stack, this jumps back
 * into backtrace_take, which keeps the frames that it has found. */
void backtrace_catch_fault(void);
/* Whether the calling thread is taking, holding or releasing the unwinder's lock. It cannot unwind
 * then. */
bool unwinder_is_busy(void);
/* Releases that lock, if the calling thread has crashed with it. */
void unwinder_abandon(void);

#endif
