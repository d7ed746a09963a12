/* An unordered array of slots. A slot is claimed and taken by compare-and-swap on its serial
 * number, which also gives the order of arrival. A taker copies the slot first, and starts over if
 * the serial has changed meanwhile. */
#include "queue.h"

#include "base/macros.h"
#include "context/members.h"

#include <signal.h>
#include <stdatomic.h>

enum {
    FREE,
    FILLING,
    FIRST_QUEUED = 32 /* the kernel's first real-time signal */
};

#define FOR_EACH_RECORD(slot, queue)                                                               \
    for (struct queue_slot * (slot) = (queue) ? (struct queue_slot *)(queue)->slots : NULL;        \
         (slot) && (slot) < (queue)->slots + (queue)->end; (slot)++)

static bool is_one_of_set(const struct queue_slot *slot, uint64_t signals) {
    return slot->serial > FILLING && (signals >> (slot->info.si_signo - 1) & 1);
}

/* Whether a signal merges with a queued one of the same number and target. */
static bool is_same(const siginfo_t *queued, const siginfo_t *info) {
    if (info->si_code == SI_TIMER)
        return queued->si_code == SI_TIMER && queued->si_timerid == info->si_timerid;
    return info->si_signo < FIRST_QUEUED;
}

int queue_add(struct queue *queue, atomic_uint *count, const struct member *target,
              const siginfo_t *info) {
    FOR_EACH_RECORD (slot, queue)
        if (is_one_of_set(slot, (uint64_t)1 << (info->si_signo - 1)) && slot->target == target &&
            is_same(&slot->info, info))
            return info->si_code == SI_TIMER ? slot->info.si_overrun += 1 + info->si_overrun : 0;
    for (size_t i = 0; i < COUNT(queue->slots); i++) {
        struct queue_slot *slot = &queue->slots[i];
        if (slot->serial || !atomic_compare_exchange_strong(&slot->serial, &(uint64_t){0}, FILLING))
            continue;
        for (size_t end = queue->end;
             end <= i && !atomic_compare_exchange_weak(&queue->end, &end, i + 1);) {
        }
        slot->target = target;
        slot->info = *info;
        (*count)++;
        slot->serial = FILLING + ++queue->serials;
        return info->si_code == SI_TIMER ? info->si_overrun : 0;
    }
    return -1;
}

/* The lowest rank is taken first. As in the kernel, a thread's own signals come first, then the
 * lowest number, then the oldest. */
static uint64_t rank_of(const struct queue_slot *slot, uint64_t serial) {
    return (uint64_t)!slot->target << 63 | (uint64_t)slot->info.si_signo << 55 | serial;
}

bool queue_take(struct queue *queue, atomic_uint *count, const struct member *taker,
                uint64_t wanted, siginfo_t *out) {
    for (;;) {
        struct queue_slot *first = NULL;
        uint64_t serial = 0;
        FOR_EACH_RECORD (slot, queue) {
            uint64_t each = slot->serial;
            if (each > FILLING && is_one_of_set(slot, wanted) &&
                (!slot->target || slot->target == taker) &&
                (!first || rank_of(slot, each) < rank_of(first, serial))) {
                first = slot;
                serial = each;
            }
        }
        if (!first)
            return false;
        *out = first->info;
        if (atomic_compare_exchange_strong(&first->serial, &serial, FREE)) {
            (*count)--;
            return true;
        }
    }
}

uint64_t queue_pending(const struct queue *queue, const struct member *target) {
    uint64_t pending = 0;
    FOR_EACH_RECORD (slot, queue)
        if (slot->serial > FILLING && slot->target == target)
            pending |= (uint64_t)1 << (slot->info.si_signo - 1);
    return pending;
}

void queue_discard(struct queue *queue, atomic_uint *count, uint64_t signals) {
    FOR_EACH_RECORD (slot, queue) {
        uint64_t serial = slot->serial;
        if (is_one_of_set(slot, signals) &&
            atomic_compare_exchange_strong(&slot->serial, &serial, FREE))
            (*count)--;
    }
}
