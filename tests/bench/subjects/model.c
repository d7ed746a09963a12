/* A large heap to read and write, and a pool of threads that has nothing to do. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int model_start(void *megabytes);
int model_job(void *unused);
int model_sweep(void *writes);
int model_change(void *hundredth);
int model_start_pool(void *unused);

enum {
    PAGE = 4096
};

static volatile char *table;
static size_t size;

int model_start(void *megabytes) {
    char *block = malloc(size = (size_t)megabytes << 20);
    return block && (table = memset(block, 1, size));
}

int model_job(void *unused) {
    (void)unused;
    return ++*table == 2;
}

int model_sweep(void *writes) {
    size_t sum = 0;
    for (size_t at = 0; at < size; at += PAGE)
        sum += writes ? (size_t)table[at]++ : (size_t)table[at];
    return sum == size / PAGE;
}

int model_change(void *hundredth) {
    for (size_t at = (size_t)hundredth * PAGE; at < size; at += 100 * (size_t)PAGE)
        table[at]++;
    return 1;
}

static void *idle(void *unused) {
    for (;;)
        pause();
    return unused;
}

int model_start_pool(void *unused) {
    pthread_t thread;
    int failed = 0;
    for (int i = 0; i < 4; i++)
        failed |= pthread_create(&thread, NULL, idle, unused);
    return !failed;
}
