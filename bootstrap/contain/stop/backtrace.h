/* The calling thread's frames, as a signal handler can find them. */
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
        uintptr_t code; /* where it goes on */
        uintptr_t stack;
        uintptr_t function;  /* 0 for code without unwind tables */
        bool is_interrupted; /* by a signal, and not by a call */
    } frames[MOST_FRAMES];
    bool is_whole; /* it has reached the innermost of berth's frames */
};

void backtrace_prepare(void);
bool backtrace_has_abort(const struct backtrace *trace);
/* From where a signal has interrupted the thread, or for NULL from the caller. */
void backtrace_take(struct backtrace *out, const void *machine);
/* For the handler of faults: jumps back if the fault is that of unwinding a damaged stack. */
void backtrace_catch_fault(void);
/* Whether the calling thread is at the unwinder's lock, so that no frames can be found. */
bool unwinder_is_busy(void);
/* Releases that lock, if the calling thread has crashed with it. */
void unwinder_abandon(void);

#endif
