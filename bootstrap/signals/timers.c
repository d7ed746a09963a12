/* A table for each context, indexed by the ids that the context sees. Each real timer sends
 * STOP_SIGNAL to the courier with that id as its value, and timers_note_signal turns that into the
 * signal that the context has asked for.
 *
 * The kernel can time only the whole process's processor time, which runs at least as fast as the
 * context's. So a real timer on such a clock is a reminder: when it rings, the context's own time
 * is read, and the real timer is set again for what remains. */
#include "timers.h"

#include "arch/calls.h"
#include "base/clock.h"
#include "base/error.h"
#include "berth.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/resource.h"
#include "courier.h"
#include "sending.h"
#include "state.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    MOST_TIMERS = 4096,
    USER_TIME = -7 /* the kernel's clock for the calling process's time in user mode */
};

struct own_timer {
    atomic_bool is_used;
    int real;
    clockid_t clock;
    struct sigevent event;
    int overrun;
    struct itimerspec left; /* in a checkpoint */
    /* On a clock of processor time, in nanoseconds of the context's. */
    _Atomic uint64_t due; /* 0 while it is stopped */
    _Atomic uint64_t interval;
    _Atomic uint64_t user_offset; /* see time_on */
};

struct timers {
    _Atomic(void *) table;
    atomic_uint end;
};

static struct timers *timers_of(const struct context *context) {
    return resource_state(context, &own_timer_resource);
}

static struct own_timer *timer_at(const struct context *context, unsigned id) {
    struct own_timer *table = timers_of(context)->table;
    return id < timers_of(context)->end && table[id].is_used ? &table[id] : NULL;
}

/* Creates the timer with that id, and gives the id; -EEXIST if it is in use. */
static long create(struct context *context, unsigned id, clockid_t clock, struct sigevent event) {
    struct timers *timers = timers_of(context);
    struct own_timer *table = map_once(&timers->table, MOST_TIMERS * sizeof *table);
    if (table && atomic_exchange(&table[id].is_used, true))
        return -EEXIST;
    pid_t courier = table ? courier_start(context, NULL) : 0;
    struct sigevent ring = {{.sival_int = (int)id}, STOP_SIGNAL, SIGEV_THREAD_ID};
    ring._sigev_un._tid = courier;
    if (event.sigev_notify == SIGEV_NONE)
        ring.sigev_notify = SIGEV_NONE;
    long result = courier ? SYSTEM_CALL(SYS_timer_create, clock, &ring, &table[id].real) : -EAGAIN;
    if (table)
        table[id] = (struct own_timer){result == 0, table[id].real, clock, event};
    for (unsigned end = timers->end;
         table && end <= id && !atomic_compare_exchange_weak(&timers->end, &end, id + 1);) {
    }
    return result ? result : id;
}

static bool is_valid(const struct context *context, const struct sigevent *event) {
    if (event->sigev_notify == SIGEV_THREAD_ID && !member_with_id(context, event->_sigev_un._tid))
        return false;
    return event->sigev_notify == SIGEV_NONE ||
           ((event->sigev_notify == SIGEV_SIGNAL || event->sigev_notify == SIGEV_THREAD_ID) &&
            event->sigev_signo > 0 && event->sigev_signo < NSIG);
}

long timer_add(struct context *context, clockid_t clock, const struct sigevent *event) {
    long result = event && !is_valid(context, event) ? -EINVAL : -EEXIST;
    for (unsigned id = INTERVAL_TIMERS; result == -EEXIST && id < MOST_TIMERS; id++)
        result = create(context, id, clock,
                        event ? *event : (struct sigevent){{.sival_int = (int)id}, SIGALRM});
    return result == -EEXIST ? -EAGAIN : result;
}

long timer_remove(struct context *context, unsigned id) {
    struct own_timer *timer = timer_at(context, id);
    if (!timer)
        return -EINVAL;
    SYSTEM_CALL(SYS_timer_delete, timer->real);
    timer->is_used = false;
    return 0;
}

/* An interval timer is made at its first use. */
static long make_interval_timer(struct context *context, unsigned id) {
    static const clockid_t clocks[] = {CLOCK_MONOTONIC, USER_TIME, CLOCK_PROCESS_CPUTIME_ID};
    static const int signals[] = {SIGALRM, SIGVTALRM, SIGPROF};
    return create(context, id, clocks[id], (struct sigevent){.sigev_signo = signals[id]});
}

static bool counts_processor_time(const struct own_timer *timer) {
    return timer->clock == CLOCK_PROCESS_CPUTIME_ID || timer->clock == USER_TIME;
}

static uint64_t user_time_of_process(void) {
    struct timespec time = {0};
    SYSTEM_CALL(SYS_clock_gettime, USER_TIME, &time);
    return timespec_to_ns(time);
}

/* The context's time on the timer's clock. The kernel does not tell its time in user mode. But
 * since the timer was set, that has grown no more than the context's whole time, nor than the
 * process's time in user mode. */
static uint64_t time_on(struct context *context, const struct own_timer *timer) {
    uint64_t whole = members_time_spent(context);
    if (timer->clock != USER_TIME)
        return whole;
    uint64_t user = user_time_of_process() + timer->user_offset;
    return user < whole ? user : whole;
}

/* An overdue timer has a nanosecond left until its signal, since none would mean that it is
 * stopped. One without a signal has no reminder, so its expiries are worked out here. */
static uint64_t time_left(struct context *context, const struct own_timer *timer) {
    uint64_t due = timer->due;
    uint64_t interval = timer->interval;
    uint64_t now = due ? time_on(context, timer) : 0;
    if (!due || due > now)
        return due - now;
    if (timer->event.sigev_notify != SIGEV_NONE)
        return 1;
    return interval ? interval - (now - due) % interval : 0;
}

/* An overdue reminder is set to a time long past, so that it rings even while the process sleeps.
 * The courier and one of the context's threads may both be here, so each makes sure that it has set
 * the latest time. */
static void set_reminder(struct context *context, struct own_timer *timer) {
    uint64_t due = 0;
    do {
        due = timer->due;
        uint64_t now = due ? time_on(context, timer) : 0;
        bool is_overdue = due && due <= now;
        SYSTEM_CALL(SYS_timer_settime, timer->real, is_overdue ? TIMER_ABSTIME : 0,
                    &(struct itimerspec){.it_value = timespec_from_ns(is_overdue ? 1 : due - now)});
    } while (due != timer->due);
}

/* When a reminder has rung: how often the timer has expired by the context's own time. */
static uint64_t count_expiries(struct context *context, struct own_timer *timer) {
    uint64_t now = time_on(context, timer);
    uint64_t due = timer->due;
    uint64_t interval = timer->interval;
    uint64_t count = 0;
    if (due && due <= now) {
        count = interval ? 1 + (now - due) / interval : 1;
        if (!atomic_compare_exchange_strong(&timer->due, &due,
                                            interval ? due + count * interval : 0))
            count = 0;
    }
    set_reminder(context, timer);
    return count;
}

long timer_set(struct context *context, unsigned id, int flags, struct itimerspec setting) {
    if (id < INTERVAL_TIMERS && !timer_at(context, id) && make_interval_timer(context, id) < 0 &&
        !timer_at(context, id))
        return -ENOMEM;
    struct own_timer *timer = timer_at(context, id);
    if (!timer || !timespec_is_valid(setting.it_value) || !timespec_is_valid(setting.it_interval))
        return -EINVAL;
    if (!counts_processor_time(timer))
        return SYSTEM_CALL(SYS_timer_settime, timer->real, flags, &setting);
    uint64_t due = timespec_to_ns(setting.it_value);
    uint64_t now = due ? members_time_spent(context) : 0;
    if (due && timer->clock == USER_TIME)
        timer->user_offset = now - user_time_of_process();
    if (!(flags & TIMER_ABSTIME))
        due += now;
    timer->interval = due ? timespec_to_ns(setting.it_interval) : 0;
    timer->due = due;
    set_reminder(context, timer);
    return 0;
}

bool timer_exists(const struct context *context, unsigned id) {
    return timer_at(context, id) != NULL;
}

long timer_overrun(struct context *context, unsigned id) {
    return timer_at(context, id) ? timer_at(context, id)->overrun : -EINVAL;
}

struct itimerspec timer_setting(struct context *context, unsigned id) {
    struct itimerspec setting = {0};
    const struct own_timer *timer = timer_at(context, id);
    if (timer && counts_processor_time(timer))
        return (struct itimerspec){timespec_from_ns(timer->interval),
                                   timespec_from_ns(time_left(context, timer))};
    if (timer)
        SYSTEM_CALL(SYS_timer_gettime, timer->real, &setting);
    return setting;
}

void timers_note_signal(const siginfo_t *info) {
    struct context *context = info->si_code == SI_TIMER ? courier_context() : NULL;
    struct own_timer *timer = context ? timer_at(context, (unsigned)info->si_int) : NULL;
    if (!timer || timer->real != info->si_timerid)
        return;
    uint64_t expiries = 1 + (uint64_t)info->si_overrun;
    if (counts_processor_time(timer) && !(expiries = count_expiries(context, timer)))
        return;
    siginfo_t own = {.si_signo = timer->event.sigev_signo, .si_code = SI_KERNEL};
    if (info->si_int >= INTERVAL_TIMERS) {
        own.si_code = SI_TIMER;
        own.si_timerid = info->si_int;
        own.si_overrun = expiries < INT_MAX ? (int)expiries - 1 : INT_MAX;
        own.si_value = timer->event.sigev_value;
    }
    bool is_for_thread = timer->event.sigev_notify == SIGEV_THREAD_ID;
    struct member *target =
        is_for_thread ? member_with_id(context, timer->event._sigev_un._tid) : NULL;
    if (target || !is_for_thread)
        timer->overrun = signal_send(context, target, &own);
}

void timers_stop(struct context *context) {
    for (unsigned id = 0; id < timers_of(context)->end; id++)
        if (timer_at(context, id))
            timer_set(context, id, 0, (struct itimerspec){.it_value.tv_sec = 0});
}

static void remove_all(struct context *context) {
    for (unsigned id = 0; id < timers_of(context)->end; id++)
        timer_remove(context, id);
}

static void free_table(struct context *context) {
    if (timers_of(context)->table)
        munmap(timers_of(context)->table, MOST_TIMERS * sizeof(struct own_timer));
}

/* A child inherits no timers. */
static void forget_all(struct context *context) {
    for (unsigned id = 0; id < timers_of(context)->end; id++)
        ((struct own_timer *)timers_of(context)->table)[id].is_used = false;
}

struct saved_timers {
    unsigned count;
    struct own_timer items[];
};

static berth_status save(struct context *context, void **out) {
    unsigned count = timers_of(context)->end;
    struct saved_timers *saved = *out = calloc(1, sizeof *saved + count * sizeof *saved->items);
    if (!saved)
        return fail_memory();
    for (; saved->count < count; saved->count++)
        if (timer_at(context, saved->count)) {
            saved->items[saved->count] = *timer_at(context, saved->count);
            saved->items[saved->count].left = timer_setting(context, saved->count);
        }
    return BERTH_OK;
}

/* Each timer is made anew, so that a late signal of the old one has another real id and is dropped.
 * `resume` then gives each the time that it had left. */
static berth_status restore(struct context *context, void *argument) {
    const struct saved_timers *saved = argument;
    remove_all(context);
    for (unsigned id = 0; id < saved->count; id++) {
        const struct own_timer *timer = &saved->items[id];
        if (timer->is_used && create(context, id, timer->clock, timer->event) < 0)
            return fail(BERTH_SYSTEM, "its timers cannot be made again");
    }
    return BERTH_OK;
}

static void resume(struct context *context, void *argument) {
    const struct saved_timers *saved = argument;
    for (unsigned id = 0; id < saved->count; id++)
        if (saved->items[id].is_used)
            timer_set(context, id, 0, saved->items[id].left);
}

const struct resource own_timer_resource = {RESOURCE_STATE(struct timers),
                                            .is_contained = true,
                                            .undo = remove_all,
                                            .free = free_table,
                                            .save = save,
                                            .restore = restore,
                                            .resume = resume,
                                            .after_fork = forget_all};
