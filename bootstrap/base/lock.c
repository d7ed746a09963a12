/* The lock is a mutex with a **gate** behind it. A fork must not copy the bookkeeping while it
 * changes, but holding the mutex across the fork could deadlock: a later fork handler may wait for
 * a lock of the host's, whose owner is calling berth. So during a fork other threads wait at the
 * gate, and go on if every forking thread is stuck. */
#include "lock.h"

#include "clock.h"
#include "macros.h"
#include "proc_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    PAUSE_NS = 50000,
    STUCK_AFTER_NS = 20000000,
    /* A fork waits at most this long for threads in the dynamic linker, where a shared library's
     * constructor may be slow. Other threads then wait at most this long for the fork, since a fork
     * handler that polls never looks stuck. */
    LONGEST_DELAY_NS = 1000000000,
    MAX_FORKERS = 64 /* further forking threads are not watched, and count as stuck */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile bool is_changing; /* the mutex's holder is past the gate */
static bool was_held_at_fork;

/* A thread that is between berth's fork handlers. */
struct forker {
    _Atomic pid_t thread;    /* 0 if the entry is free */
    _Atomic clockid_t clock; /* measures its processor time */
};

static struct {
    atomic_uint forks;
    atomic_uint in_linker; /* counts threads */
    struct forker forkers[MAX_FORKERS];
    _Atomic uint64_t stuck_at; /* forkers_time(), once that was seen to stand still */
    _Atomic uint64_t deadline; /* when the gate opens, whatever the forkers do */
} gate;

/* A thread that is forking or in the linker passes the gate, since the fork waits for it. */
static THREAD_LOCAL unsigned short own_forks;
static THREAD_LOCAL unsigned short linker_depth;
static THREAD_LOCAL volatile bool is_mine;

/* The sum of the forking threads' processor times, which changes whenever one of them runs. */
static uint64_t forkers_time(void) {
    uint64_t sum = 0;
    for (const struct forker *each = gate.forkers; each < gate.forkers + MAX_FORKERS; each++) {
        struct timespec time = {0};
        if (each->thread)
            clock_gettime(each->clock, &time);
        sum += timespec_to_ns(time);
    }
    return sum;
}

static bool is_runnable(pid_t thread) {
    char text[64];
    proc_file_read(text, sizeof text, "/proc/self/task/%d/stat", thread);
    const char *name_end = strrchr(text, ')');
    return name_end && (strncmp(name_end, ") R", 3) == 0 || strncmp(name_end, ") D", 3) == 0);
}

/* A thread's processor time also stands still while it waits for a processor or a disk. Such a
 * thread is not stuck, and only /proc tells the difference. */
static bool a_forker_is_runnable(void) {
    for (const struct forker *each = gate.forkers; each < gate.forkers + MAX_FORKERS; each++)
        if (each->thread && is_runnable(each->thread))
            return true;
    return false;
}

static bool gate_is_closed(void) {
    return gate.forks && !own_forks && !linker_depth && forkers_time() != gate.stuck_at &&
           monotonic_ns() < gate.deadline;
}

/* Polls until the gate opens. If no forking thread has run for STUCK_AFTER_NS and none is runnable,
 * this opens the gate until one of them runs again. */
static void wait_at_gate(void) {
    int error = errno;
    uint64_t time = forkers_time();
    for (uint64_t since = monotonic_ns(); gate_is_closed(); pause_ns(PAUSE_NS)) {
        uint64_t now = forkers_time();
        bool is_overdue = now == time && monotonic_ns() - since > STUCK_AFTER_NS;
        if (is_overdue && !a_forker_is_runnable())
            gate.stuck_at = now;
        else if (is_overdue || now != time)
            since = monotonic_ns();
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

/* Cancellation is off, since a thread that was cancelled in the wait would end with the lock
 * held. */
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

/* The thread counts itself before it looks at the gate, and a fork closes the gate before it looks
 * at the count. So at least one of them sees the other. */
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

void mutex_lock_against_forks(pthread_mutex_t *other) {
    forks_hold_off();
    pthread_mutex_lock(other);
}

void mutex_unlock_for_forks(pthread_mutex_t *other) {
    pthread_mutex_unlock(other);
    forks_allow();
}

/* Hands an entry from one thread to another, either of which may be 0. NULL if there is none. */
static struct forker *replace_forker(pid_t old, pid_t new) {
    for (struct forker *each = gate.forkers; each < gate.forkers + MAX_FORKERS; each++)
        if (atomic_compare_exchange_strong(&each->thread, &(pid_t){old}, new))
            return each;
    return NULL;
}

static void wait_for_linker(void) {
    uint64_t end = monotonic_ns() + LONGEST_DELAY_NS;
    while (gate.in_linker > (linker_depth > 0) && monotonic_ns() < end)
        pause_ns(PAUSE_NS);
}

/* Closes the gate, and waits for the threads that are past it: first for those in the dynamic
 * linker, and then, by taking the lock once, for its holder. */
void lock_before_fork(void) {
    clockid_t own_clock = 0;
    struct forker *forker = replace_forker(0, gettid());
    if (forker && pthread_getcpuclockid(pthread_self(), &own_clock) == 0)
        forker->clock = own_clock;
    gate.deadline = monotonic_ns() + 2 * (uint64_t)LONGEST_DELAY_NS;
    own_forks++;
    gate.forks++;
    wait_for_linker();
    lock();
    unlock();
    gate.deadline = monotonic_ns() + LONGEST_DELAY_NS;
}

void lock_after_fork_in_parent(void) {
    replace_forker(gettid(), 0);
    own_forks--;
    gate.forks--;
}

/* The mutex and the condition are made anew, since their holder and waiters may be threads that the
 * child does not have. */
void lock_after_fork_in_child(void) {
    was_held_at_fork |= is_changing;
    pthread_mutex_init(&mutex, NULL);
    pthread_cond_init(&changed, NULL);
    for (size_t i = 0; i < MAX_FORKERS; i++)
        gate.forkers[i].thread = 0;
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
