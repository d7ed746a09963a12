/* One loader of the chain: finding its descriptor, checking that this release can use it, and
 * opening it. */
#ifndef BERTH_RESOLVE_LOADER_H
#define BERTH_RESOLVE_LOADER_H

#include "base/list.h"
#include "berth.h"
#include "berth_loader.h"
#include "context/context.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct loader {
    char *name;
    char *origin; /* "FILE:LINE: " of its section, or "" */
    berth_loader functions;
    void *state;
    struct list strings;   /* the values of keys that it has been given */
    struct context *owner; /* the context whose code it is, or NULL */
    bool is_system;        /* finds what ld.so would */
    atomic_bool opened;    /* false for the .NET loader until a program needs it */
    pthread_mutex_t opening;
    int64_t rank;        /* its place in the chain */
    unsigned references; /* the chain's, and one for each use */
};

struct loader *loader_new(const char *name);
void loader_free(struct loader *loader);
/* Opens the loader that a [loader NAME] section, or a built-in's bare name, describes. */
berth_status loader_open_configured(struct loader *loader, const berth_runtime *runtime);
/* Opens a loader whose descriptor the host or a context's code has given. */
berth_status loader_open_given(struct loader *loader, const berth_loader *descriptor,
                               const char *const *keys);
/* Opens the .NET loader if the request is for a .NET file. BERTH_NOT_FOUND if it is not. */
berth_status loader_wake(struct loader *loader, const berth_request *request);
extern const char *const builtin_loader_names[];

#endif
