/* Finding services: the built-in ones, and those that hosts and programs add. */
#ifndef BERTH_SERVICES_REGISTRY_H
#define BERTH_SERVICES_REGISTRY_H

#include "berth.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/module.h"
#include "services.h"

#include <stdbool.h>

extern const struct resource service_resource;

/* The hook for berth_service, which is told the calling module. */
const void *service_for_module(const struct module *caller, const char *name);
/* The service's table; or NULL, with the error set. */
const void *service_for_context(struct context *context, const char *name);
bool service_exists(berth_runtime *runtime, const char *name);
/* The context's tables, made on first use; NULL if memory ran out. */
struct services *services_of(struct context *context);
/* `owner` is the context whose code provides the service, or NULL for the host. */
berth_status service_add(berth_runtime *runtime, struct context *owner, const char *name,
                         const void *table);
/* The context's tables, or NULL if services_of has not made them yet. */
struct services *services_if_made(struct context *context);

#endif
