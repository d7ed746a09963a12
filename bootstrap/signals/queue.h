/* The pending signals of a context and of its threads. It takes no lock, so a handler may use it,
 * and a thread may be stopped anywhere in it. `queue` may be NULL for all but queue_add, and
 * `count` is the number of signals in it. */
#ifndef BERTH_SIGNALS_QUEUE_H
#define BERTH_SIGNALS_QUEUE_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct member;

struct queue {
    _Atomic uint64_t serials;
    atomic_size_t end; /* no slot from here on has ever been used */
    struct queue_slot {
        _Atomic uint64_t serial;     /* 0 while the slot is free, and 1 while it is being filled */
        const struct member *target; /* NULL for any thread */
        siginfo_t info;
    } slots[4096];
};

/* Queues a signal. A standard signal is pending only once, as is that of a timer. Gives how often
 * the timer has expired since its signal was queued, 0 for another signal, or -1 if the queue is
 * full. */
int queue_add(struct queue *queue, atomic_uint *count, const struct member *target,
              const siginfo_t *info);

/* Takes the first of the `wanted` signals that is for that thread or for any. */
bool queue_take(struct queue *queue, atomic_uint *count, const struct member *taker,
                uint64_t wanted, siginfo_t *out);

/* The signals that are pending for just that target. */
uint64_t queue_pending(const struct queue *queue, const struct member *target);

void queue_discard(struct queue *queue, atomic_uint *count, uint64_t signals);

#endif
