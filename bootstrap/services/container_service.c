/* Passes a program's loaders on to resolve/container.c, and its services to registry.c. The calling
 * context becomes their owner, so they are withdrawn when it unloads. */
#include "container_service.h"

#include "berth_app.h"
#include "berth_loader.h"
#include "context/context.h"
#include "registry.h"
#include "resolve/container.h"
#include "services.h"

static berth_status add_loader(const berth_container_service *self, const char *name,
                               const berth_loader *loader, const char *const *keys,
                               uint32_t flags) {
    struct context *context = SERVICES_OF(self, container)->context;
    berth_status status = context_admit_code(context);
    if (status)
        return status;
    status = container_add(context->runtime, context, name, loader, keys, flags);
    context_leave(context);
    return status;
}

static berth_status remove_loader(const berth_container_service *self, const char *name) {
    return berth_runtime_remove_loader(SERVICES_OF(self, container)->context->runtime, name);
}

static berth_status add_service(const berth_container_service *self, const char *name,
                                const void *table) {
    struct context *context = SERVICES_OF(self, container)->context;
    berth_status status = context_admit_code(context);
    if (status)
        return status;
    status = service_add(context->runtime, context, name, table);
    context_leave(context);
    return status;
}

const berth_container_service container_service = {sizeof(berth_container_service), add_loader,
                                                   remove_loader, add_service, berth_error};
