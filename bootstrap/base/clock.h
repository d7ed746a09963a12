/* The monotonic clock, by which berth times its waits, a short sleep, and times in nanoseconds. */
#ifndef BERTH_BASE_CLOCK_H
#define BERTH_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    NS_PER_SECOND = 1000000000
};

static inline bool timespec_is_valid(struct timespec time) {
    return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < NS_PER_SECOND;
}

/* Centuries are cut short, so that sums cannot overflow. */
static inline uint64_t timespec_to_ns(struct timespec time) {
    uint64_t seconds = time.tv_sec < UINT32_MAX ? (uint64_t)time.tv_sec : UINT32_MAX;
    return seconds * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec timespec_from_ns(uint64_t time) {
    return (struct timespec){(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};
}

uint64_t monotonic_ns(void);
/* Sleeps for less than a second. It is no cancellation point, and a signal may cut it short. */
void pause_ns(uint64_t nanoseconds);

#endif
