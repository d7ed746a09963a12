/* The runtime: settings, the chain of loaders and the services that its contexts share. */
#ifndef BERTH_RUNTIME_H
#define BERTH_RUNTIME_H

#include "config.h"
#include "support.h"

#include <sys/queue.h>

struct context;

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

    /* Under the lock. */
    unsigned references; /* the host's, and one for each context that is not gone */
    struct list loaders; /* the chain, in order */
    struct list services;
    struct context_queue contexts;
    struct context_queue unloading;
    void *names;              /* of the open contexts, for tsearch */
    unsigned environment_use; /* runs that have [environment] in force */
};

void runtime_release(berth_runtime *runtime);

/* events.c */
static inline bool runtime_wants(const berth_runtime *runtime, berth_event_kind kind) {
    return runtime->events & BERTH_EVENT_BIT(kind);
}
/* `context` may be NULL. */
void runtime_tell(const berth_runtime *runtime, const struct context *context,
                  berth_event_kind kind, const char *text, int exit_code);
/* The time to pass to trace(); it reads no clock if nobody listens. */
uint64_t trace_start(const berth_runtime *runtime);
void trace(const berth_runtime *runtime, const struct context *context, uint64_t start,
           const char *format, ...) PRINTF(4, 5);

/* settings.c */
berth_status runtime_read_settings(berth_runtime *runtime, const berth_runtime_options *options);
bool runtime_shares(const berth_runtime *runtime, const char *name);

/* installed.c. The path of one of berth's own modules, which the caller frees; or NULL. */
char *installed_module(const char *name);

#endif
