/* The processor time of a contained context: that of its own threads, and of the host's threads
 * since they first called it. */
#ifndef BERTH_CONTAIN_KERNEL_TIME_CALLS_H
#define BERTH_CONTAIN_KERNEL_TIME_CALLS_H

#include "call.h"

#include <stdbool.h>
#include <time.h>

long time_call(struct call *call);
/* Whether the clock is that of this process's processor time, by any of its names. */
bool is_clock_of_process(clockid_t clock);

/* Gives the function that copies of libc call in place of the vDSO's clock_gettime, which is
 * `quick`. For the process's clock, the vDSO would make the system call itself, past the gate. */
typedef int clock_reader(clockid_t clock, struct timespec *out);
clock_reader *time_calls_reader(clock_reader *quick);

#endif
