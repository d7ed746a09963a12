/* Answers clock_gettime, getrusage and times with the sum of the members' clocks
 * (context/members.h) where they ask for the process's time. Other clocks go to the kernel or the
 * vDSO. */
#include "time_calls.h"

#include "arch/calls.h"
#include "base/clock.h"
#include "base/process.h"
#include "context/context.h"
#include "context/members.h"
#include "glibc/libc_locals.h"
#include "image/module.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/times.h>
#include <unistd.h>

/* A clock from clock_getcpuclockid is a process's id, inverted, above three bits for the kind. Kind
 * 2 is the whole process's running time, and id 0 is the caller. */
bool is_clock_of_process(clockid_t clock) {
    pid_t process = ~(clock >> 3);
    return clock == CLOCK_PROCESS_CPUTIME_ID ||
           (clock < 0 && (clock & 7) == 2 && (!process || real_process_id(process) == getpid()));
}

static struct timespec read_clock(struct context *context) {
    return timespec_from_ns(members_time_spent(context));
}

static clock_reader *quick_reader;

/* All copies of libc share this function, so it finds the context from the thread's current
 * libc. */
static int read_any_clock(clockid_t clock, struct timespec *out) {
    const struct module *libc =
        RARELY(is_clock_of_process(clock)) ? libc_locals_current()->owner : NULL;
    if (!libc || !libc->context || libc->context->life.has_process)
        return quick_reader(clock, out);
    *out = read_clock(libc->context);
    return 0;
}

clock_reader *time_calls_reader(clock_reader *quick) {
    quick_reader = quick;
    return read_any_clock;
}

/* Divides the context's time into user time, out[0], and system time, out[1], with `units` to the
 * second. The kernel tells that division for a thread only to the thread itself, so the process's
 * proportion is used. */
static void divide_time(struct context *context, double process_user, double process_system,
                        long units, long out[2]) {
    double whole = (double)members_time_spent(context) / NS_PER_SECOND * (double)units;
    out[1] =
        process_system > 0 ? (long)(whole * process_system / (process_user + process_system)) : 0;
    out[0] = (long)whole - out[1];
}

static double seconds_in(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static long tell_usage(struct call *call) {
    const long units = 1000000;
    struct rusage usage = {0};
    long times[2];
    SYSTEM_CALL(SYS_getrusage, RUSAGE_SELF, &usage);
    divide_time(call->context, seconds_in(usage.ru_utime), seconds_in(usage.ru_stime), units,
                times);
    usage.ru_utime = (struct timeval){times[0] / units, times[0] % units};
    usage.ru_stime = (struct timeval){times[1] / units, times[1] % units};
    return guest_give(call->a[1], &usage, sizeof usage, 0);
}

static long tell_ticks(struct call *call) {
    struct tms ticks = {0};
    long times[2];
    long now = SYSTEM_CALL(SYS_times, &ticks);
    divide_time(call->context, (double)ticks.tms_utime, (double)ticks.tms_stime,
                sysconf(_SC_CLK_TCK), times);
    ticks.tms_utime = times[0];
    ticks.tms_stime = times[1];
    return guest_give(call->a[0], &ticks, sizeof ticks, now);
}

long time_call(struct call *call) {
    if (call->number == SYS_times)
        return tell_ticks(call);
    if (call->number == SYS_getrusage)
        return (int)call->a[0] == RUSAGE_SELF && call->a[1] ? tell_usage(call) : AT_SITE;
    if (!is_clock_of_process((clockid_t)call->a[0]) || !call->a[1])
        return AT_SITE;
    struct timespec time = read_clock(call->context);
    return guest_give(call->a[1], &time, sizeof time, 0);
}
