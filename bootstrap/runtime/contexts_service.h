/* The contexts service of berth_app.h, through which a program hosts plugins itself. */
#ifndef BERTH_RUNTIME_CONTEXTS_SERVICE_H
#define BERTH_RUNTIME_CONTEXTS_SERVICE_H

#include "berth_app.h"
#include "context/resource.h"

extern const berth_contexts_service contexts_service;
/* The contexts that a context's code has opened. They are closed when that context goes. */
extern const struct resource child_resource;

/* Takes a reference that is being closed off its parent's list, if it has a parent. */
void child_forget(berth_context *reference);

#endif
