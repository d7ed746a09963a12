/* Reads CLOCK_MONOTONIC, and sleeps by a raw system call, since libc's nanosleep is a cancellation
 * point. */
#include "clock.h"

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

uint64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return timespec_to_ns(now);
}

void pause_ns(uint64_t nanoseconds) {
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = (long)nanoseconds}, NULL);
}
