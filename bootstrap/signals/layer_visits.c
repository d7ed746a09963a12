/* A hash table of visits, placed by thread id and changed only by atomic operations. The entry of a
 * thread that has ended is cleared by whoever comes across it. */
#include "layer_visits.h"

#include "arch/signal_stubs.h"
#include "base/macros.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    PLACES = 1 << 15,
    NEAR = 8 /* a thread's visits nearly always lie within so many places of its first choice */
};

/* A thread's id in the upper half, and a handler in the lower; 0 if the place is free. */
static LARGE _Atomic uint64_t visits[PLACES];
/* How many visits each handler has, so that the table need not be searched when there is none. */
static LARGE atomic_uint visitors[SIGNAL_STUBS];

static uint64_t own_visit(unsigned handler) {
    return (uint64_t)gettid() << 32 | handler;
}

static _Atomic uint64_t *place(uint64_t visit, size_t step) {
    return &visits[((visit >> 32) * NEAR + step) % PLACES];
}

static void clear(_Atomic uint64_t *at, uint64_t visit) {
    if (atomic_compare_exchange_strong(at, &visit, 0))
        visitors[(uint32_t)visit]--;
}

static bool is_alive(uint64_t visit) {
    int error = errno;
    bool alive = tgkill(getpid(), (pid_t)(visit >> 32), 0) == 0;
    errno = error;
    return alive;
}

static bool is_near(uint64_t visit) {
    for (size_t step = 0; step < NEAR; step++)
        if (*place(visit, step) == visit)
            return true;
    return false;
}

bool signal_is_visiting(unsigned handler) {
    return visitors[handler] && is_near(own_visit(handler));
}

/* If living threads have taken every place, this spins until one is free. */
_Atomic uint64_t *signal_visit_begin(unsigned handler) {
    uint64_t visit = own_visit(handler);
    if (is_near(visit))
        return NULL;
    visitors[handler]++;
    for (size_t step = 0;; step++) {
        uint64_t other = 0;
        if (atomic_compare_exchange_strong(place(visit, step), &other, visit))
            return place(visit, step);
        if (!is_alive(other))
            clear(place(visit, step), other);
    }
}

void signal_visit_end(_Atomic uint64_t *visit, unsigned handler) {
    uint64_t own = visit ? *visit : 0;
    if (own && (uint32_t)own == handler)
        clear(visit, own);
}

void signal_visits_leave(unsigned handler) {
    uint64_t visit = visitors[handler] ? own_visit(handler) : 0;
    for (size_t step = 0; visitors[handler] && step < PLACES; step++)
        if (*place(visit, step) == visit)
            clear(place(visit, step), visit);
}

pid_t signal_visitor(unsigned handler) {
    for (size_t i = 0; visitors[handler] && i < PLACES; i++) {
        uint64_t visit = visits[i];
        if (!visit || (uint32_t)visit != handler)
            continue;
        if (is_alive(visit))
            return (pid_t)(visit >> 32);
        clear(&visits[i], visit);
    }
    return 0;
}
