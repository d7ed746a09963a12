/* Timers, which would call into the context, or signal the host, after it has gone. */
#include "hooks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

struct timer {
    struct remnant remnant; /* its key is the timer */
    int64_t notice;
    int signal;    /* that it sends, or 0 */
    pid_t process; /* a child inherits no timers, and its own reuse the numbers */
};

static void delete_timer(struct context *context, struct remnant *remnant) {
    (void)context;
    if (((struct timer *)remnant)->process == recorded_process())
        timer_delete((timer_t)remnant->key);
}

static int hook_timer_create(const struct module *caller, clockid_t clock,
                             const struct sigevent *event, timer_t *out) {
    struct sigevent wrapped =
        event ? *event : (struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
    bool signals = wrapped.sigev_notify == SIGEV_SIGNAL || wrapped.sigev_notify == SIGEV_THREAD_ID;
    struct timer *timer = malloc(sizeof *timer);
    int64_t notice = timer ? notice_wrap(caller, &wrapped, false) : -1;
    if (notice < 0 || timer_create(clock, event ? &wrapped : NULL, out) != 0) {
        notice_withdraw(notice);
        free(timer);
        return -1;
    }
    *timer = (struct timer){{.undo = delete_timer, .key = (uintptr_t)*out},
                            notice,
                            signals ? wrapped.sigev_signo : 0,
                            recorded_process()};
    remnant_add(caller->context, &timer->remnant);
    return 0;
}

/* The timer may be one that another context has made. */
static int hook_timer_delete(const struct module *caller, timer_t id) {
    lock();
    struct remnant *remnant = remnant_find_locked(caller->context, delete_timer, (uintptr_t)id);
    for (const struct context *owner = TAILQ_FIRST(&all_contexts); owner && !remnant;
         owner = TAILQ_NEXT(owner, in_process))
        remnant = remnant_find_locked(owner, delete_timer, (uintptr_t)id);
    if (remnant)
        LIST_REMOVE(remnant, link);
    unlock();
    if (remnant)
        notice_withdraw(((struct timer *)remnant)->notice);
    free(remnant);
    return timer_delete(id);
}

/* Enough of an interval timer's setting to tell whether the host has made another since. */
struct timer_setting {
    uint64_t period;
    uint64_t earliest; /* the bounds of its expiry, for a single one in real time */
    uint64_t latest;
};

/* The process has one interval timer of each kind. */
static struct {
    _Atomic uint64_t owner; /* the id of the context that set it last */
    struct timer_setting setting;
} intervals[ITIMER_PROF + 1];

static uint64_t in_ns(struct timeval time) {
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_usec * 1000U;
}

static struct timer_setting read_setting(unsigned which) {
    const uint64_t rounding = 1000000;
    struct itimerval timer = {0};
    uint64_t before = monotonic_ns();
    getitimer(which, &timer);
    if (which != ITIMER_REAL || timerisset(&timer.it_interval))
        return (struct timer_setting){in_ns(timer.it_interval), 0, UINT64_MAX};
    uint64_t left = in_ns(timer.it_value);
    return (struct timer_setting){0, before + left - rounding, monotonic_ns() + left + rounding};
}

static bool is_same(struct timer_setting a, struct timer_setting b) {
    return a.period == b.period && a.earliest <= b.latest && b.earliest <= a.latest;
}

static void stop_intervals(const struct context *context) {
    static const int signals[] = {
        [ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};
    for (unsigned which = 0; which < COUNT(intervals); which++) {
        if (intervals[which].owner != context->id ||
            !atomic_compare_exchange_strong(&intervals[which].owner, &(uint64_t){context->id}, 0))
            continue;
        if (is_same(intervals[which].setting, read_setting(which)))
            setitimer(which, &(struct itimerval){0}, NULL);
        signal_expect_straggler(context, signals[which]);
    }
}

/* Timers are deleted only after the destructors, which may still use them. */
void timers_stop(const struct context *context) {
    const struct remnant *remnant = NULL;
    stop_intervals(context);
    lock();
    LIST_FOREACH (remnant, &context->resources, link) {
        const struct timer *timer = (const struct timer *)remnant;
        if (remnant->undo == delete_timer && timer->process == recorded_process()) {
            timer_settime((timer_t)remnant->key, 0, &(struct itimerspec){0}, NULL);
            signal_expect_straggler(context, timer->signal);
        }
    }
    unlock();
}

static void own_interval(const struct module *caller, unsigned which) {
    intervals[which].setting = read_setting(which);
    intervals[which].owner = caller->context->id;
}

static int hook_setitimer(const struct module *caller, unsigned which,
                          const struct itimerval *value, struct itimerval *old) {
    int result = setitimer(which, value, old);
    if (result == 0)
        own_interval(caller, which);
    return result;
}

static unsigned hook_alarm(const struct module *caller, unsigned seconds) {
    unsigned left = alarm(seconds);
    own_interval(caller, ITIMER_REAL);
    return left;
}

static useconds_t hook_ualarm(const struct module *caller, useconds_t first, useconds_t interval) {
    useconds_t left = ualarm(first, interval);
    own_interval(caller, ITIMER_REAL);
    return left;
}

const struct hook timer_hooks[] = {
    WITH_CALLER("timer_create", hook_timer_create),
    WITH_CALLER("timer_delete", hook_timer_delete),
    WITH_CALLER("setitimer", hook_setitimer),
    WITH_CALLER("alarm", hook_alarm),
    WITH_CALLER("ualarm", hook_ualarm),
    {0},
};
