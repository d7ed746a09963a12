/* Signals that a contained context's children send to their parent. To the kernel that is the host,
 * where any thread may take the signal at any later time, and where equal signals for different
 * contexts become one. So a forked child puts its signal in the context's **mailbox**, which is
 * memory that they share. A child that has started another program sends a real one. */
#ifndef BERTH_SIGNALS_MAILBOX_H
#define BERTH_SIGNALS_MAILBOX_H

#include "context/resource.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct context;
struct member;

extern const struct resource mailbox_resource;

/* Makes the mailbox if need be, before the context starts a child. False if there is no memory. */
bool mailbox_open(struct context *context);

/* A new child leaves its id in the mailbox, since it may send a signal before its parent has
 * recorded it. */
void mailbox_note_birth(const struct context *context);
bool mailbox_has_birth(const struct context *context, pid_t child);

/* In a forked child: whether a signal for that process belongs in the mailbox. */
bool mailbox_takes(const struct context *context, pid_t process, int number);
/* Gives 0 or a negative errno, as kill does. */
long mailbox_post(const struct context *context, const siginfo_t *info);

/* For the handler of STOP_SIGNAL: passes on what has been posted to any context. */
void mailboxes_note_signal(const siginfo_t *info);

/* Call these around the passing on of a signal from another process, so that mailbox_settle can
 * wait for it. Other signals must be blocked meanwhile. */
void arrival_begin(void);
void arrival_end(void);
void arrivals_reset_after_fork(void);

/* Lets the signals arrive that the context's children have sent so far. A process would have got
 * them before it learnt that the child had ended, or changed the action. */
void mailbox_settle(struct context *context, const struct member *member);

#endif
