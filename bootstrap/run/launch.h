/* A launch is a program or a library that a loader has claimed, and that the loader runs or loads
 * itself, as the .NET loader does. */
#ifndef BERTH_RUN_LAUNCH_H
#define BERTH_RUN_LAUNCH_H

#include "berth.h"
#include "berth_loader.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/initializers.h"
#include "program.h"
#include "resolve/resolution.h"

#include <stdatomic.h>
#include <stdbool.h>

struct launch {
    berth_launch public;
    struct context *context;
    struct resolution claim;
    _Atomic(struct launch *) next; /* in its context */
    _Atomic(char *) failure;
    char *name; /* of a library, as the host has asked for it */
    const char *library_argv[2];
    atomic_bool is_loaded;   /* a library whose symbols can be had */
    atomic_bool is_released; /* its loader has been asked to let go */
};

extern const struct resource launch_resource;

/* Takes the claim over, and makes it part of the context until that is unloaded or reset. */
berth_status launch_begin(struct context *context, struct resolution *claim, const char *name,
                          struct launch **out);
/* The context's first launch. The caller has entered the context, or has the lock. */
struct launch *launches_of(const struct context *context);
/* Takes the reason that the loader has given to `fail`. It lasts as berth_error() does. */
const char *launch_failure(struct launch *launch);
berth_status launch_run(struct program *program, struct arguments arguments, int *exit_code);

#endif
