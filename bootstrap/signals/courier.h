/* The **courier** is a thread of berth's that a contained context gets once it has a timer, or
 * wants to hear of its children. The timers' real signals go to it, so that they disturb no thread
 * of the host's. Between the host's calls it also runs the context's handlers. */
#ifndef BERTH_SIGNALS_COURIER_H
#define BERTH_SIGNALS_COURIER_H

#include "context/resource.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/types.h>

struct context;

extern const struct resource courier_resource;

/* Waits until the thread is rung, with `mask` as its real mask, or until there is news. */
typedef void courier_wait(struct context *context, uint64_t mask);

/* Starts the courier if need be. Gives its thread id, or 0 on failure. From now on it waits by
 * calling `wait`, unless that is NULL. */
pid_t courier_start(struct context *context, courier_wait *wait);

/* The context whose courier the calling thread is, or NULL. */
struct context *courier_context(void);

/* pthread_create for a thread of berth's, which has a small stack and takes no signals. */
int quiet_thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

#endif
