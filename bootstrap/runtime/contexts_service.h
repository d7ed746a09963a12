/* The service through which a program hosts plugins itself. */
#ifndef BERTH_RUNTIME_CONTEXTS_SERVICE_H
#define BERTH_RUNTIME_CONTEXTS_SERVICE_H

#include "berth_app.h"
#include "context/resource.h"

extern const berth_contexts_service contexts_service;
/* The references that a context's code has opened, which go with that context. */
extern const struct resource child_resource;

/* For a reference that is being closed. */
void child_forget(berth_context *reference);

#endif
