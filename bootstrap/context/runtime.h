/* The record of a runtime, which is what several contexts share. runtime/ fills it in; the comments
 * name the file that keeps each part. */
#ifndef BERTH_CONTEXT_RUNTIME_H
#define BERTH_CONTEXT_RUNTIME_H

#include "base/list.h"
#include "berth.h"
#include "config.h"

#include <stdint.h>
#include <sys/queue.h>

struct berth_contexts_service;
struct context;
struct state_store;

TAILQ_HEAD(context_queue, context);

struct berth_runtime {
    /* Fixed once it is open. */
    struct config config;
    uint32_t flags;
    uint32_t events;
    void (*on_event)(const berth_event *event, void *user);
    void *user;
    struct list folders; /* the search path, then the app folder if it is trusted */
    char *distrust;      /* why the app folder is passed over, or NULL */
    struct state_store *state;
    const struct berth_contexts_service *contexts_service;
    void (*destroy)(berth_runtime *runtime); /* once the last reference has gone */

    /* Under the lock. */
    unsigned references; /* the host's, and one for each context that is not gone */
    struct context_queue contexts;
    struct context_queue unloading;
    void *names;              /* of the open contexts, for tsearch */
    struct list loaders;      /* resolve/container.c: the chain, in order */
    struct list services;     /* services/registry.c */
    unsigned environment_use; /* run/environment.c: runs that have [environment] in force */
};

/* Drops a reference. The last one destroys the runtime. */
void runtime_release(berth_runtime *runtime);

#endif
