/* A context's copies of the built-in service tables of berth_app.h. A service's function is passed
 * its table, and finds the calling context from the table's address (SERVICES_OF). */
#ifndef BERTH_SERVICES_H
#define BERTH_SERVICES_H

#include "base/list.h"
#include "base/macros.h"
#include "berth_app.h"
#include "context/context.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* An event that happens once, a shutdown request or an unload, and its subscribers. */
struct announcement {
    atomic_bool made;
    struct list subscribers;
    bool under_way; /* `announcer` is calling subscribers */
    pthread_t announcer;
};

struct services {
    struct context *context;
    berth_app_service app;
    berth_shutdown_service shutdown;
    berth_unload_service unload;
    berth_state_service state;
    berth_container_service container;
    berth_contexts_service contexts;

    struct announcement stopping;
    struct announcement unloading;
    atomic_int descriptor;      /* the shutdown's eventfd, or -1 */
    atomic_bool shutdown_taken; /* the code has asked for the shutdown service */
    /* May be NULL. Called when the code takes the shutdown service, and when it subscribes. */
    void (*_Atomic on_shutdown_use)(struct services *services);
};

#define SERVICES_OF(table, member) CONTAINER_OF((uintptr_t)(table), struct services, member)

#endif
