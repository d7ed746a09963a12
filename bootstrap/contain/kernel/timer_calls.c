/* The system calls for timers and alarms. They work on the context's own timers, in
 * signals/timers.c. */
#include "arch/calls.h"
#include "arch/system_calls.h"
#include "call.h"
#include "context/context.h"
#include "signal_calls.h"
#include "signals/timers.h"
#include "time_calls.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

/* Rounds up, so that a running timer never reads as stopped. */
static struct timeval in_microseconds(struct timespec time) {
    long rounded = (time.tv_nsec + 999) / 1000;
    return (struct timeval){time.tv_sec + rounded / 1000000, rounded % 1000000};
}

static struct itimerval interval_of(struct context *context, unsigned which) {
    struct itimerspec setting = timer_setting(context, which);
    return (struct itimerval){in_microseconds(setting.it_interval),
                              in_microseconds(setting.it_value)};
}

static long set_interval(struct context *context, unsigned which, struct itimerval next) {
    struct itimerspec setting = {{next.it_interval.tv_sec, next.it_interval.tv_usec * 1000},
                                 {next.it_value.tv_sec, next.it_value.tv_usec * 1000}};
    struct itimerval old = interval_of(context, which);
    if ((unsigned long)next.it_value.tv_usec >= 1000000 ||
        (unsigned long)next.it_interval.tv_usec >= 1000000)
        return -EINVAL;
    /* Stopping a timer that is not running must not create it, which would start the courier. */
    if (!timerisset(&next.it_value) && !timerisset(&old.it_value) && !timerisset(&old.it_interval))
        return 0;
    return timer_set(context, which, 0, setting);
}

static long exchange_interval(struct call *call, uintptr_t next_at, uintptr_t old_at) {
    unsigned which = (unsigned)call->a[0];
    struct itimerval next = {0};
    if (which >= INTERVAL_TIMERS)
        return -EINVAL;
    struct itimerval old = interval_of(call->context, which);
    if (next_at && !guest_read(&next, next_at, sizeof next))
        return -EFAULT;
    long result = call->number == SYS_setitimer ? set_interval(call->context, which, next) : 0;
    return result ? result : guest_give(old_at, &old, sizeof old, 0);
}

/* Gives the seconds that were left, rounded as the kernel does: a running alarm never gives 0. */
static long set_alarm(struct call *call) {
    struct timeval left = interval_of(call->context, ITIMER_REAL).it_value;
    set_interval(call->context, ITIMER_REAL,
                 (struct itimerval){.it_value = {(unsigned)call->a[0]}});
    return left.tv_sec + (left.tv_usec >= 500000 || (left.tv_usec && !left.tv_sec));
}

static long create(struct call *call) {
    struct sigevent event;
    if (call->a[1] && !guest_read(&event, call->a[1], sizeof event))
        return -EFAULT;
    clockid_t clock = (clockid_t)call->a[0];
    if (is_clock_of_process(clock))
        clock = CLOCK_PROCESS_CPUTIME_ID;
    long id = timer_add(call->context, clock, call->a[1] ? &event : NULL);
    if (id >= 0 && !copy_checked((void *)call->a[2], &(int){(int)id}, sizeof(int))) {
        timer_remove(call->context, (unsigned)id);
        return -EFAULT;
    }
    return id < 0 ? id : 0;
}

static long exchange_setting(struct call *call, unsigned id) {
    struct itimerspec old = {0};
    struct itimerspec next;
    if (call->a[3])
        old = timer_setting(call->context, id);
    if (!call->a[2])
        return -EINVAL;
    if (!guest_read(&next, call->a[2], sizeof next))
        return -EFAULT;
    long result = timer_set(call->context, id, (int)call->a[1], next);
    return result ? result : guest_give(call->a[3], &old, sizeof old, 0);
}

static long tell_setting(struct call *call, unsigned id) {
    struct itimerspec setting = timer_setting(call->context, id);
    if (!timer_exists(call->context, id))
        return -EINVAL;
    return call->a[1] ? guest_give(call->a[1], &setting, sizeof setting, 0) : -EFAULT;
}

long timer_call(struct call *call) {
    /* The first ids are those of the interval timers, which timer_delete and its kin must not
     * reach. */
    unsigned id = (unsigned)call->a[0] < INTERVAL_TIMERS ? UINT_MAX : (unsigned)call->a[0];
    switch (call->number) {
    case SYS_getitimer:
        return exchange_interval(call, 0, call->a[1]);
    case SYS_setitimer:
        return exchange_interval(call, call->a[1], call->a[2]);
    case SYS_timer_create:
        return create(call);
    case SYS_timer_delete:
        return timer_remove(call->context, id);
    case SYS_timer_getoverrun:
        return timer_overrun(call->context, id);
    case SYS_timer_settime:
        return exchange_setting(call, id);
    case SYS_timer_gettime:
        return tell_setting(call, id);
    }
    return set_alarm(call);
}
