/* Many threads that are alive at once. */
#include <pthread.h>
#include <stdlib.h>

int crowd_gather(unsigned count);

static pthread_rwlock_t door = PTHREAD_RWLOCK_INITIALIZER;

static void *wait_at_door(void *unused) {
    pthread_rwlock_rdlock(&door);
    pthread_rwlock_unlock(&door);
    return unused;
}

/* Gives the number that it could start. */
int crowd_gather(unsigned count) {
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t attributes;
    unsigned started = 0;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    pthread_rwlock_wrlock(&door);
    while (threads && started < count &&
           !pthread_create(&threads[started], &attributes, wait_at_door, NULL))
        started++;
    pthread_rwlock_unlock(&door);
    for (unsigned i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return (int)started;
}
