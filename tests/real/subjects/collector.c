/* Real work for the Boehm garbage collector: two threads build lists and collect. */
#define GC_THREADS
#include "../../api/probe.h"

#include <gc.h>

struct node {
    struct node *next;
    int value;
};

/* Each collection stops the other thread with a signal. */
static void *make_garbage(void *sum) {
    for (int round = 0; round < 20; round++) {
        struct node *list = NULL;
        for (int i = 0; i < 5000; i++) {
            struct node *node = GC_MALLOC(sizeof *node);
            *node = (struct node){list, i % 10};
            list = node;
        }
        GC_gcollect();
        for (; list; list = list->next)
            *(int *)sum += list->value;
    }
    return NULL;
}

EXPORT(work) {
    int sums[2] = {0};
    pthread_t thread;
    GC_INIT();
    if (pthread_create(&thread, NULL, make_garbage, &sums[0]))
        return 0;
    make_garbage(&sums[1]);
    pthread_join(thread, NULL);
    return sums[0] + sums[1];
}
