/* Sending a signal to a contained context. All of this is async-signal-safe. */
#ifndef BERTH_SIGNALS_SENDING_H
#define BERTH_SIGNALS_SENDING_H

#include <signal.h>
#include <stdbool.h>

struct context;
struct member;

/* `target` is NULL for the context as a whole. The result is queue_add's. */
int signal_send(struct context *context, struct member *target, const siginfo_t *info);

/* What kill() would say of a signal from the context itself. */
siginfo_t signal_from_self(const struct context *context, int number, int code);

void member_ring(const struct member *member);

/* Whether a signal is waiting that the thread does not block. */
bool signal_is_due(const struct context *context, const struct member *member);

/* Finds threads for the signals that are for any. For one that was rung, and has then blocked the
 * signal or left the context. */
void signals_send_on(struct context *context);

/* Takes a signal's default action, or ignores it. */
void signal_act_without_handler(struct context *context, int number);

#endif
