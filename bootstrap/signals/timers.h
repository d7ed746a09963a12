/* A contained context's timers. Each is a real one that rings the courier, which then sends the
 * context's signal. Those of alarm and setitimer are among them, so each context has its own. All
 * give a negative errno on failure. */
#ifndef BERTH_SIGNALS_TIMERS_H
#define BERTH_SIGNALS_TIMERS_H

#include "context/resource.h"

#include <signal.h>
#include <stdbool.h>
#include <time.h>

struct context;

extern const struct resource own_timer_resource;

enum {
    INTERVAL_TIMERS = 3 /* they have the first ids, as setitimer numbers them */
};

/* Creates a timer, and gives its id. `event` may be NULL. */
long timer_add(struct context *context, clockid_t clock, const struct sigevent *event);
long timer_remove(struct context *context, unsigned id);

bool timer_exists(const struct context *context, unsigned id);
/* As timer_settime. An interval timer is made at its first use. */
long timer_set(struct context *context, unsigned id, int flags, struct itimerspec setting);
long timer_overrun(struct context *context, unsigned id);
/* A timer's time left and its interval; all zero if it has never been used. */
struct itimerspec timer_setting(struct context *context, unsigned id);

/* For the handler of STOP_SIGNAL: if a timer has rung the courier, sends the context its signal. */
void timers_note_signal(const siginfo_t *info);

/* Disarms all the context's timers. Async-signal-safe. */
void timers_stop(struct context *context);

#endif
