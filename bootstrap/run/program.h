/* Loading a program by its name, and choosing its route: whether it runs in the context, as a
 * process or through a loader. A run, a check and an explanation all begin here. */
#ifndef BERTH_RUN_PROGRAM_H
#define BERTH_RUN_PROGRAM_H

#include "berth.h"
#include "context/context.h"
#include "load/driver.h"

#include <stdbool.h>

enum route {
    ROUTE_LIBRARY,    /* a shared object, in the context */
    ROUTE_EXECUTABLE, /* an executable, in the context */
    ROUTE_PROCESS,
    ROUTE_LOADER
};

/* Why the program is being loaded, which decides where the driver stops. */
enum purpose {
    TO_EXPLAIN,
    TO_CHECK,
    TO_RUN
};

struct program {
    berth_run_options options;
    enum purpose purpose;
    struct driver driver;
    enum route route;
    char *reason; /* for the route */
    char *entry;  /* a shared object's */
    bool instance_form;
    bool uses_services;      /* it calls berth_service, so it is planned again for a context */
    bool awaits_containment; /* it is planned again once the context is contained */
    struct context *context;
};

/* Checks the arguments, holds the context and puts [environment] in force. */
berth_status program_begin(struct program *program, berth_context *reference, const char *name,
                           const berth_run_options *options, enum purpose purpose);
/* Finds the modules, the route and the entry point. For a run, the route may then be taken. */
berth_status program_load(struct program *program);
/* Follows a successful program_begin. */
void program_end(struct program *program);

static inline bool program_is_in_context(const struct program *program) {
    return program->route == ROUTE_LIBRARY || program->route == ROUTE_EXECUTABLE;
}

#endif
