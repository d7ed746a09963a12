/* Ending a call into a contained context when its time is up, or after a SIGINT. The calling thread
 * watches itself, with the timer and the signal of a stop. */
#ifndef BERTH_CONTAIN_STOP_WATCH_H
#define BERTH_CONTAIN_STOP_WATCH_H

#include "berth.h"

#include <stdbool.h>
#include <stdint.h>

struct watch {
    volatile uint64_t deadline;    /* 0 for none */
    volatile berth_status verdict; /* for when that has passed */
    volatile bool has_expired;
    bool heeds_interrupts;
    unsigned interrupts; /* that it has seen */
};

/* Before the frame is pushed. `flags` are BERTH_FUNCTION_*; `timeout` may be 0. */
void watch_begin(struct watch *watch, uint32_t flags, uint64_t timeout);
/* Stops the contexts of this thread's calls that are overdue, and sets its timer for the next. To
 * be called once a call with a deadline is under way, and again when it has ended.
 * Async-signal-safe. */
void watches_check(void);
/* For a handler of SIGINT. */
void watches_interrupt(void);

#endif
