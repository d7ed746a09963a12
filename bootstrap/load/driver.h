/* The one way from a name to modules in a context. A load, a run, a check and an explanation differ
 * only in the stage after which they stop.
 *
 * No lock is held meanwhile. The context does not change before LOAD_COMMIT, so after a failure
 * only the driver has to be freed. If another thread has changed the context, the driver starts
 * over. */
#ifndef BERTH_LOAD_DRIVER_H
#define BERTH_LOAD_DRIVER_H

#include "berth.h"
#include "context/context.h"
#include "context/modules.h"
#include "image/link_errors.h"
#include "image/module.h"
#include "resolve/plan.h"

#include <stdbool.h>
#include <stdint.h>

enum load_stage {
    LOAD_PLAN,
    LOAD_LINK, /* a thorough plan only has its imports checked, so that no code runs */
    LOAD_COMMIT,
    LOAD_CONSTRUCT
};

struct driver {
    struct load_options options;
    enum load_stage last;
    /* May be NULL. Gets the status of each stage and gives the one to go on with. It may set
     * `stopped`. After LOAD_PLAN it may be called with LOAD_PLAN again, if the driver starts over.
     */
    berth_status (*review)(struct driver *driver, enum load_stage stage, berth_status status);
    bool stopped;

    struct context *context;
    bool may_add; /* false while the context is unloading */
    struct plan plan;
    struct batch *batch;
    struct link_failure failure;
    struct module *root; /* NULL if only_if_loaded has found nothing */
};

/* The caller has entered the context, and frees the driver whatever the result. */
berth_status driver_run(struct driver *driver, struct context *context);
/* Frees what the driver has not committed. `root` stays, and the driver can be run again. */
void driver_free(struct driver *driver);

/* A driver for all the stages, for the host, with BERTH_LOAD_ flags. */
struct driver driver_for_host(struct load_options options, uint32_t flags);
/* Takes all the stages for the host, with BERTH_LOAD_ flags. The caller has entered the context. */
berth_status driver_load_for_host(struct context *context, struct load_options options,
                                  uint32_t flags);
/* Takes all the stages for dlopen or a loader. The caller has set the options, and frees the
 * driver. */
berth_status driver_load_for_code(struct driver *driver, struct context *context);

/* LOAD_CONSTRUCT by itself, for a module that a reset has kept. */
berth_status driver_construct(struct module *root);

/* Unlinks what the driver has linked and not committed. The plan stays. */
void driver_drop_batch(struct driver *driver);

#endif
