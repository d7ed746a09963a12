/* A built-in service is a member of the context's struct services, which is made on first use. Any
 * other service is an entry in the runtime's list. A context that takes another context's service
 * holds that context, since the table and its code lie there. */
#include "registry.h"

#include "app.h"
#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "berth_app.h"
#include "container_service.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/resource.h"
#include "context/runtime.h"
#include "image/module.h"
#include "resolve/container.h"
#include "services.h"
#include "shutdown.h"
#include "state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A service that the host or a program has added. */
struct service {
    const void *table;
    struct context *owner; /* NULL for the host's */
    char name[];
};

static const struct builtin {
    const char *name;
    size_t offset;
} builtins[] = {
    {BERTH_APP_SERVICE, offsetof(struct services, app)},
    {BERTH_SHUTDOWN_SERVICE, offsetof(struct services, shutdown)},
    {BERTH_UNLOAD_SERVICE, offsetof(struct services, unload)},
    {BERTH_STATE_SERVICE, offsetof(struct services, state)},
    {BERTH_CONTAINER_SERVICE, offsetof(struct services, container)},
    {BERTH_CONTEXTS_SERVICE, offsetof(struct services, contexts)},
};

static const struct builtin *find_builtin(const char *name) {
    for (size_t i = 0; i < COUNT(builtins); i++)
        if (strcmp(builtins[i].name, name) == 0)
            return &builtins[i];
    return NULL;
}

static struct service *find_locked(const berth_runtime *runtime, const char *name) {
    for (size_t i = 0; i < runtime->services.count; i++)
        if (strcmp(((struct service *)runtime->services.items[i])->name, name) == 0)
            return runtime->services.items[i];
    return NULL;
}

bool service_exists(berth_runtime *runtime, const char *name) {
    lock();
    bool exists = find_builtin(name) || find_locked(runtime, name);
    unlock();
    return exists;
}

static struct services **place_of(const struct context *context) {
    return resource_state(context, &service_resource);
}

struct services *services_if_made(struct context *context) {
    lock();
    struct services *services = *place_of(context);
    unlock();
    return services;
}

struct services *services_of(struct context *context) {
    struct services **place = resource_use(context, &service_resource);
    lock();
    if (!*place && (*place = malloc(sizeof **place))) {
        bool closed = context->life.state != BERTH_STATE_OPEN;
        **place = (struct services){context,
                                    app_service(context->runtime),
                                    shutdown_service,
                                    unload_service,
                                    state_service,
                                    container_service,
                                    *context->runtime->contexts_service,
                                    .stopping.made = closed,
                                    .unloading.made = closed,
                                    .descriptor = -1};
    }
    struct services *services = *place;
    unlock();
    return services;
}

static const void *builtin_table(struct context *context, const struct builtin *builtin) {
    struct services *services = services_of(context);
    if (!services) {
        error_set_memory();
        return NULL;
    }
    if (builtin->offset == offsetof(struct services, shutdown)) {
        shutdown_note_use(services);
    }
    return (const char *)services + builtin->offset;
}

const void *service_for_context(struct context *context, const char *name) {
    const struct builtin *builtin = name ? find_builtin(name) : NULL;
    if (builtin)
        return builtin_table(context, builtin);
    lock();
    const struct service *service = name ? find_locked(context->runtime, name) : NULL;
    const void *table = service ? service->table : NULL;
    if (!service)
        error_set("there is no service %s", name ? name : "without a name");
    else if (service->owner && service->owner != context &&
             context_depend_locked(context, service->owner, HOLD_SERVICE_USER) != BERTH_OK)
        table = NULL;
    unlock();
    return table;
}

const void *service_for_module(const struct module *caller, const char *name) {
    return service_for_context(caller->context, name);
}

/* Whether the name ends in a slash and a number, as "log/1" does. */
static bool has_revision(const char *name) {
    const char *slash = strrchr(name, '/');
    return slash && slash != name && slash[1] && !slash[1 + strspn(slash + 1, "0123456789")];
}

berth_status service_add(berth_runtime *runtime, struct context *owner, const char *name,
                         const void *table) {
    if (!runtime || !name || !table || !has_revision(name))
        return fail(BERTH_INVALID, "a service needs a table, and a name such as \"log/1\"");
    struct service *service = malloc(sizeof *service + strlen(name) + 1);
    if (!service)
        return fail_memory();
    *service = (struct service){table, owner};
    stpcpy(service->name, name);
    berth_status status = BERTH_OK;
    lock();
    if (find_builtin(name) || find_locked(runtime, name))
        status = fail(BERTH_EXISTS, "there is already a service %s", name);
    else if (owner && owner->life.state != BERTH_STATE_OPEN)
        status = fail(BERTH_CLOSED, "the context is unloading");
    else if (!list_push(&runtime->services, service))
        status = fail_memory();
    unlock();
    if (status)
        free(service);
    return status;
}

berth_status berth_runtime_add_service(berth_runtime *runtime, const char *name,
                                       const void *table) {
    return service_add(runtime, NULL, name, table);
}

/* Tells the context's code of the unload, and withdraws its loaders and services. */
static void withdraw(struct context *context) {
    struct list *all = &context->runtime->services;
    lock();
    struct services *services = *place_of(context);
    for (size_t i = services ? all->count : 0; i--;) {
        struct service *service = all->items[i];
        if (service->owner == context) {
            list_remove(all, service);
            free(service);
        }
    }
    unlock();
    if (!services)
        return;
    container_withdraw(context);
    shutdown_flag(services);
    announce(services, &services->stopping);
    announce(services, &services->unloading);
}

static void free_services(struct context *context) {
    struct services *services = *place_of(context);
    if (!services)
        return;
    if (services->descriptor >= 0)
        close(services->descriptor);
    list_free_with_items(&services->stopping.subscribers);
    list_free_with_items(&services->unloading.subscribers);
    free(services);
    lock();
    *place_of(context) = NULL;
    unlock();
}

const struct resource service_resource = {RESOURCE_STATE(struct services *), .withdraw = withdraw,
                                          .free = free_services,
                                          .no_checkpoint = "asked for one of berth's own services"};
