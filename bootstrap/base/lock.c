#include "lock.h"

#include <pthread.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

void lock(void) {
    pthread_mutex_lock(&mutex);
}

void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

/* A thread that is cancelled in the wait would end with the lock held. */
void lock_wait(void) {
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_cond_wait(&changed, &mutex);
    pthread_setcancelstate(state, &state);
}

void lock_notify(void) {
    pthread_cond_broadcast(&changed);
}

/* The child inherits the lock taken, and waiters that it has no threads for. */
void lock_reset_after_fork(void) {
    pthread_cond_init(&changed, NULL);
    unlock();
}
