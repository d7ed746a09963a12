/* A contained context's signals. The kernel knows nothing of them: the actions, masks and pending
 * signals are berth's records. To deliver one, berth queues it, and **rings** a thread with
 * STOP_SIGNAL, whose handler takes it from the queue. A set of signals is a 64-bit word, as in the
 * kernel. */
#ifndef BERTH_SIGNALS_STATE_H
#define BERTH_SIGNALS_STATE_H

#include "context/context.h"
#include "context/members.h"
#include "context/resource.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A signal's action, as the system call rt_sigaction takes it. */
struct action {
    sighandler_t handler;
    unsigned long flags;
    void *restorer;
    uint64_t mask;
};

struct signal_state {
    struct action actions[NSIG - 1];
    _Atomic uint64_t known; /* the actions that it has set, or has inherited from the host */
    _Atomic(void *) queue;
    _Atomic(struct member *) courier;
    /* For each signal, the descriptor that feeds a signalfd; or 0. */
    atomic_int feeds[NSIG - 1];
    _Atomic pid_t successor; /* the child that has taken its place by exec */

    /* outside.c */
    struct context *next; /* among the contexts that real signals may be meant for */
    bool is_listed;
    atomic_uint users;       /* handlers that have found it on that list */
    _Atomic uint64_t caught; /* the signals for which it has retained a catcher */
    atomic_bool expects_outsiders;
    atomic_bool has_queue;      /* it has asked a message queue to notify it */
    atomic_bool is_the_program; /* signals from outside are its own */
};

extern const struct resource signal_state_resource;

static inline struct signal_state *signals_of(const struct context *context) {
    return resource_state(context, &signal_state_resource);
}

static inline uint64_t signal_bit(int number) {
    return (uint64_t)1 << (number - 1);
}

#define SIGNAL_BIT(name) ((uint64_t)1 << (SIG##name - 1))
#define UNBLOCKABLE (SIGNAL_BIT(KILL) | SIGNAL_BIT(STOP))
#define CRASH_SIGNALS                                                                              \
    (SIGNAL_BIT(SEGV) | SIGNAL_BIT(BUS) | SIGNAL_BIT(ILL) | SIGNAL_BIT(FPE) | SIGNAL_BIT(ABRT) |   \
     SIGNAL_BIT(TRAP) | SIGNAL_BIT(SYS))
#define PAUSING_SIGNALS (SIGNAL_BIT(STOP) | SIGNAL_BIT(TSTP) | SIGNAL_BIT(TTIN) | SIGNAL_BIT(TTOU))
/* The kernel sends these to the thread whose write has failed. */
#define WRITE_SIGNALS (SIGNAL_BIT(PIPE) | SIGNAL_BIT(XFSZ))
/* Their default action is to do nothing. */
#define HARMLESS_SIGNALS (SIGNAL_BIT(CHLD) | SIGNAL_BIT(CONT) | SIGNAL_BIT(URG) | SIGNAL_BIT(WINCH))

/* The context's action for a signal. As after an exec, the context begins by ignoring what the host
 * ignores, except for SIGCHLD. */
struct action *signal_action(const struct context *context, int number);

/* Stops writing signals to that descriptor, whose signalfd is being closed. */
void signals_forget_feed(const struct context *context, int feed);

static inline bool action_is_handler(const struct action *action) {
    return action->handler != SIG_DFL && action->handler != SIG_IGN;
}

/* Changes the calling thread's real mask as sigprocmask does, and gives the previous mask. */
uint64_t real_mask_set(int how, uint64_t mask);

/* Gives `*place`, after mapping zeroed memory for it if it is NULL. NULL on failure.
 * Async-signal-safe. */
void *map_once(_Atomic(void *) *place, size_t size);

#endif
