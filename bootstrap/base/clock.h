/* The monotonic clock, by which berth times its waits, and a short sleep. */
#ifndef BERTH_BASE_CLOCK_H
#define BERTH_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline struct timespec timespec_from_ns(uint64_t time) {
    return (struct timespec){(time_t)(time / 1000000000), (long)(time % 1000000000)};
}

uint64_t monotonic_ns(void);
/* Sleeps for less than a second. It is no cancellation point, and a signal may cut it short. */
void pause_ns(uint64_t nanoseconds);

#endif
