/* Records the timers that an ordinary context creates, and which context last set each of the
 * process's interval timers. An unload stops them before the destructors, and deletes the created
 * ones afterwards. */
#include "timer_hooks.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/resource.h"
#include "glibc/libraries.h"
#include "image/hook.h"
#include "image/module.h"
#include "layer_actions.h"
#include "notifications.h"
#include "timers.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

struct timer {
    timer_t id;
    /* The functions of the same symbol version as the timer_create that made it. The oldest version
     * numbers its timers in its own way, with an int. */
    int (*set)(timer_t id, int flags, const struct itimerspec *value, struct itimerspec *old);
    int (*delete)(timer_t id);
    int64_t notification;
    int signal; /* that it sends, or 0 */
};

static struct list *timers_of(const struct context *context) {
    return resource_state(context, &timer_resource);
}

static void delete_timers(struct context *context) {
    for (void *timer; locked_pop(timers_of(context), &timer); free(timer))
        ((struct timer *)timer)->delete (((struct timer *)timer)->id);
}

/* A child inherits no timers, and its own reuse the numbers. */
static void forget_timers(struct context *context) {
    list_free_with_items(timers_of(context));
}

static struct timer new_timer(const char *version, const void *id) {
    if (!version)
        return (struct timer){*(const timer_t *)id, timer_settime, timer_delete};
    return (struct timer){
        (timer_t)(intptr_t) * (const int *)id,
        (__typeof__(&timer_settime))as_function(host_symbol("timer_settime", version)),
        (__typeof__(&timer_delete))as_function(host_symbol("timer_delete", version))};
}

static int hook_timer_create(const struct wrapped_call *call) {
    const struct module *caller = call->caller;
    const struct sigevent *event = (const struct sigevent *)call->arguments[1];
    struct wrapped_call changed = *call;
    struct sigevent wrapped =
        event ? *event : (struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
    bool signals = wrapped.sigev_notify == SIGEV_SIGNAL || wrapped.sigev_notify == SIGEV_THREAD_ID;
    struct timer *timer = malloc(sizeof *timer);
    int64_t notification = timer ? notification_wrap(caller, &wrapped, false) : -1;
    changed.arguments[1] = event ? (uintptr_t)&wrapped : 0;
    if (notification < 0 || (int)hook_wrapped(&changed) != 0) {
        notification_withdraw(notification);
        free(timer);
        return -1;
    }
    struct timer made = new_timer(call->hook->version, (const void *)call->arguments[2]);
    made.notification = notification;
    made.signal = signals ? wrapped.sigev_signo : 0;
    *timer = made;
    if (locked_push_owned(resource_use(caller->context, &timer_resource), timer))
        return 0;
    made.delete(made.id);
    notification_withdraw(notification);
    errno = EAGAIN;
    return -1;
}

static struct timer *take_timer_locked(const struct context *context, struct timer wanted) {
    for (size_t i = 0; i < timers_of(context)->count; i++) {
        struct timer *timer = timers_of(context)->items[i];
        if (timer->id == wanted.id && timer->delete == wanted.delete) {
            list_remove(timers_of(context), timer);
            return timer;
        }
    }
    return NULL;
}

/* The timer may be one that another context has made. */
static int hook_timer_delete(const struct wrapped_call *call) {
    struct timer wanted = new_timer(call->hook->version, call->arguments);
    lock();
    struct timer *timer = take_timer_locked(call->caller->context, wanted);
    for (const struct context *owner = TAILQ_FIRST(all_contexts()); owner && !timer;
         owner = TAILQ_NEXT(owner, in_process))
        timer = take_timer_locked(owner, wanted);
    unlock();
    if (timer)
        notification_withdraw(timer->notification);
    free(timer);
    return (int)hook_wrapped(call);
}

/* Enough of an interval timer's setting to tell whether the host has made another since. */
struct timer_setting {
    uint64_t period;
    uint64_t earliest; /* the bounds of its expiry, for a single one in real time */
    uint64_t latest;
    bool runs;
};

/* The process has one interval timer of each kind. */
static struct {
    _Atomic uint64_t owner; /* the id of the context that set it last */
    struct timer_setting setting;
} intervals[ITIMER_PROF + 1];

static uint64_t in_ns(struct timeval time) {
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * 1000U;
}

static struct timer_setting read_setting(unsigned which) {
    const uint64_t rounding = 1000000;
    struct itimerval timer = {0};
    uint64_t before = monotonic_ns();
    getitimer(which, &timer);
    bool runs = timerisset(&timer.it_value) || timerisset(&timer.it_interval);
    if (which != ITIMER_REAL || timerisset(&timer.it_interval))
        return (struct timer_setting){in_ns(timer.it_interval), 0, UINT64_MAX, runs};
    uint64_t left = in_ns(timer.it_value);
    return (struct timer_setting){0, before + left - rounding, monotonic_ns() + left + rounding,
                                  runs};
}

static bool is_same(struct timer_setting a, struct timer_setting b) {
    return a.runs && b.runs && a.period == b.period && a.earliest <= b.latest &&
           b.earliest <= a.latest;
}

/* Stops the interval timers that the context set last, unless the host has set them again since. */
static void stop_intervals(const struct context *context) {
    static const int signals[] = {
        [ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};
    for (unsigned which = 0; which < COUNT(intervals); which++) {
        if (intervals[which].owner != context->id ||
            !atomic_compare_exchange_strong(&intervals[which].owner, &(uint64_t){context->id}, 0))
            continue;
        if (is_same(intervals[which].setting, read_setting(which)))
            setitimer(which, &(struct itimerval){0}, NULL);
        signal_expect_late(context, signals[which]);
    }
}

/* Timers are deleted only after the destructors, which may still use them. */
static void stop_timers(struct context *context) {
    stop_intervals(context);
    lock();
    for (size_t i = 0; i < timers_of(context)->count; i++) {
        const struct timer *timer = timers_of(context)->items[i];
        timer->set(timer->id, 0, &(struct itimerspec){0}, NULL);
        signal_expect_late(context, timer->signal);
    }
    unlock();
}

static void free_list(struct context *context) {
    list_free(timers_of(context));
}

const struct resource timer_resource = {RESOURCE_STATE(struct list), .quiet = stop_timers,
                                        .undo = delete_timers, .free = free_list,

                                        .after_fork = forget_timers};

static void own_interval(const struct module *caller, unsigned which) {
    resource_use(caller->context, &timer_resource);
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
    if (left != (useconds_t)-1)
        own_interval(caller, ITIMER_REAL);
    return left;
}

/* An import with no version would get the oldest timer_settime, which numbers timers otherwise than
 * the timer_create that is called here. So the whole set is bound to one version. */
void timer_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        VERSIONED("timer_create", hook_timer_create, .traits = TRAIT_LEAVES_POINTERS),
        VERSIONED("timer_delete", hook_timer_delete),
        PLAIN("timer_settime", timer_settime),
        PLAIN("timer_gettime", timer_gettime),
        PLAIN("timer_getoverrun", timer_getoverrun),
        WITH_CALLER("setitimer", hook_setitimer),
        WITH_CALLER("alarm", hook_alarm),
        WITH_CALLER("ualarm", hook_ualarm),
    };
    hooks_add(table, rows, COUNT(rows));
}
