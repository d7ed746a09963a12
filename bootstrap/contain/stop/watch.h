/* Ending a call into a contained context when its time is up, or after a SIGINT. The calling thread
 * watches itself, with the timer and the signal of a stop. */
#ifndef BERTH_CONTAIN_STOP_WATCH_H
#define BERTH_CONTAIN_STOP_WATCH_H

#include "berth.h"

#include <stdbool.h>
#include <stdint.h>

struct watch {
    volatile uint64_t deadline;    /* 0 for none */
    volatile berth_status verdict; /* the call's status if the deadline passes */
    volatile bool has_expired;
    bool heeds_interrupts;
    unsigned interrupts; /* the count of SIGINTs when the call began */
};

/* To be called before the frame is pushed. `flags` are BERTH_FUNCTION_*. `timeout` is in
 * nanoseconds, and 0 for none. */
void watch_begin(struct watch *watch, uint32_t flags, uint64_t timeout);
/* Stops the contexts of this thread's calls that are overdue, and sets its timer for the next. To
 * be called once a call with a deadline is under way, and again when it has ended.
 * Async-signal-safe. */
void watches_check(void);
/* For a handler of SIGINT: counts the signal, and has each thread in an interruptible call check
 * its watches. */
void watches_interrupt(void);

#endif
