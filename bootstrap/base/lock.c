/* A fork must not copy the bookkeeping while it changes, but simply holding the lock across the
 * fork would deadlock: a later fork handler may wait for a lock of the host's, whose owner is
 * calling berth. So other threads wait at a gate, and go on if the forking thread is stuck. */
#include "lock.h"

#include "clock.h"
#include "macros.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum {
    PAUSE_NS = 50000,
    STUCK_AFTER_NS = 20000000,
    LONGEST_DELAY_NS = 1000000000 /* of a fork, by a shared library's slow constructor */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile bool is_changing; /* the mutex's holder is past the gate */
static bool was_held_at_fork;

static struct {
    atomic_uint forks;
    atomic_uint in_linker;     /* threads */
    _Atomic clockid_t clock;   /* the processor time of the forking thread */
    _Atomic uint64_t stuck_at; /* that time, once it was seen to stand still */
} gate;

/* This thread is forking or in the linker, so the fork must not make it wait. */
static THREAD_LOCAL unsigned short own_forks;
static THREAD_LOCAL unsigned short linker_depth;
static THREAD_LOCAL volatile bool is_mine;

static uint64_t forkers_time(void) {
    struct timespec time = {0};
    clock_gettime(gate.clock, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static bool gate_is_closed(void) {
    return gate.forks && !own_forks && !linker_depth && forkers_time() != gate.stuck_at;
}

static void wait_at_gate(void) {
    int error = errno;
    uint64_t time = forkers_time();
    for (uint64_t since = monotonic_ns(); gate_is_closed(); pause_ns(PAUSE_NS)) {
        uint64_t now = forkers_time();
        if (now != time)
            since = monotonic_ns();
        else if (monotonic_ns() - since > STUCK_AFTER_NS)
            gate.stuck_at = now;
        time = now;
    }
    errno = error;
}

static void pass_gate_locked(void) {
    while (gate_is_closed()) {
        pthread_mutex_unlock(&mutex);
        wait_at_gate();
        pthread_mutex_lock(&mutex);
    }
    is_changing = true;
}

void lock(void) {
    is_mine = true;
    pthread_mutex_lock(&mutex);
    pass_gate_locked();
}

void unlock(void) {
    is_changing = false;
    pthread_mutex_unlock(&mutex);
    is_mine = false;
}

/* A thread that is cancelled in the wait would end with the lock held. */
void lock_wait(void) {
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    is_changing = false;
    pthread_cond_wait(&changed, &mutex);
    pass_gate_locked();
    pthread_setcancelstate(state, &state);
}

void lock_notify(void) {
    pthread_cond_broadcast(&changed);
}

void forks_hold_off(void) {
    if (!linker_depth)
        for (gate.in_linker++; gate_is_closed(); gate.in_linker++) {
            gate.in_linker--;
            wait_at_gate();
        }
    linker_depth++;
}

void forks_allow(void) {
    if (--linker_depth == 0)
        gate.in_linker--;
}

void lock_before_fork(void) {
    clockid_t own_clock = 0;
    pthread_getcpuclockid(pthread_self(), &own_clock);
    gate.clock = own_clock;
    own_forks++;
    gate.forks++;
    for (uint64_t start = monotonic_ns();
         gate.in_linker > (linker_depth > 0) && monotonic_ns() - start < LONGEST_DELAY_NS;)
        pause_ns(PAUSE_NS);
    lock();
    unlock();
}

void lock_after_fork_in_parent(void) {
    own_forks--;
    gate.forks--;
}

/* The mutex and the condition may have users that the child has no threads for. */
void lock_after_fork_in_child(void) {
    was_held_at_fork |= is_changing;
    pthread_mutex_init(&mutex, NULL);
    pthread_cond_init(&changed, NULL);
    gate.forks = --own_forks;
    gate.in_linker = linker_depth > 0;
}

bool lock_was_held_at_fork(void) {
    return was_held_at_fork;
}

bool lock_is_mine(void) {
    return is_mine;
}

unsigned forks_held_off(void) {
    return linker_depth;
}
