#include "heap_lock.h"

#include "arena.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/macros.h"
#include "machine.h"
#include "runs.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>

static THREAD_LOCAL struct heap *volatile locked;

bool heap_lock(struct heap *heap) {
    enum {
        SPINS = 100,
        YIELDS = 120,
        PAUSE_NS = 20000
    };
    probe_stack();
    forks_hold_off();
    for (unsigned tries = 0; atomic_load_explicit(&heap->is_locked, memory_order_relaxed) ||
                             atomic_exchange_explicit(&heap->is_locked, true, memory_order_acquire);
         tries++)
        if (tries < SPINS)
            spin_pause();
        else if (tries < YIELDS)
            sched_yield();
        else
            pause_ns(PAUSE_NS);
    locked = heap;
    if (!heap->is_damaged && (heap->arena || runs_begin(heap)))
        return true;
    heap_unlock(heap);
    errno = ENOMEM;
    return false;
}

void heap_unlock(struct heap *heap) {
    locked = NULL;
    atomic_store_explicit(&heap->is_locked, false, memory_order_release);
    forks_allow();
}

bool heap_lock_is_mine(void) {
    return locked != NULL;
}

void heap_lock_abandon(void) {
    struct heap *heap = locked;
    if (heap) {
        heap->is_damaged = true;
        heap_unlock(heap);
    }
}

void heap_report(struct heap *heap, const char *what, const void *address) {
    heap_lock_abandon();
    heap->is_damaged = true;
    heap->fault(heap, what, address);
}
