/* The services through which a program is a host itself: the container, and contexts. */
#include "services.h"

#include "container.h"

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

/* The child may be given pointers into its parent, so it holds it. */
static berth_status adopt(struct context *parent, berth_context *child) {
    lock();
    berth_status status = list_reserve(&parent->children, 1)
                              ? context_depend_locked(child->context, parent, holds_as_child)
                              : fail_memory();
    if (!status) {
        list_push(&parent->children, child);
        child->parent = parent;
        child->context->opened_by_code = true;
    }
    unlock();
    return status;
}

static berth_status open_child(const berth_contexts_service *self, const char *name,
                               berth_context **out) {
    struct context *parent = SERVICES_OF(self, contexts)->context;
    berth_status status = context_admit_code(parent);
    if (status)
        return status;
    status = berth_context_open(parent->runtime, name, out);
    if (!status && (status = adopt(parent, *out))) {
        berth_context_close(*out);
        *out = NULL;
    }
    context_leave(parent);
    return status;
}

const berth_contexts_service contexts_service = {
    .size = sizeof(berth_contexts_service),
    .open = open_child,
    .add_path = berth_context_add_path,
    .load = berth_context_load,
    .load_bytes = berth_context_load_bytes,
    .run = berth_context_run,
    .symbol = berth_context_symbol,
    .object = berth_context_object,
    .reset = berth_context_reset,
    .unload = berth_context_unload,
    .close = berth_context_close,
    .handle_enter = berth_handle_enter,
    .handle_leave = berth_handle_leave,
    .handle_close = berth_handle_close,
    .handle_call = berth_handle_call,
    .error = berth_error,
};
