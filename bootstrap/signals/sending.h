/* Sending a signal to a contained context. All of this is async-signal-safe. */
#ifndef BERTH_SIGNALS_SENDING_H
#define BERTH_SIGNALS_SENDING_H

#include <signal.h>
#include <stdbool.h>

struct context;
struct member;

/* Sends a signal to a thread, or to the context as a whole if `target` is NULL. Gives queue_add's
 * result, or 0 if the signal did not need queueing. */
int signal_send(struct context *context, struct member *target, const siginfo_t *info);

/* The siginfo_t of a signal that the context sends to itself. */
siginfo_t signal_from_self(const struct context *context, int number, int code);

/* Sends the thread STOP_SIGNAL, so that it looks for a stop, a pause or a queued signal. */
void thread_ring(pid_t thread);

/* Whether a signal is waiting that the thread does not block. */
bool signal_is_due(const struct context *context, const struct member *member);

/* Rings a thread for each pending signal that is for the whole context. It is called by a thread
 * that may have been rung for one, and has then blocked it or left the context. */
void signals_send_on(struct context *context);

/* Takes a signal's default action, or ignores it. */
void signal_act_without_handler(struct context *context, int number);

#endif
