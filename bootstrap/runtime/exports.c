/* What a context hands out: handles for its symbols, objects and addresses, and its modules to
 * other contexts. */
#include "context.h"
#include "thread.h"

#include <stdlib.h>
#include <string.h>

/* One that another thread is still constructing is not there yet. */
static bool is_usable(const struct module *module) {
    enum module_stage stage = module->stage;
    return module->sharing == BERTH_MODULE_SHARED || stage == MODULE_READY ||
           (stage == MODULE_CONSTRUCTING && pthread_equal(module->constructor, pthread_self()));
}

static berth_status find_symbol(const struct context *context, const char *name, const char *symbol,
                                void **address) {
    struct module *only = NULL;
    berth_status status = name ? context_require_module(context, name, &only) : BERTH_OK;
    if (status)
        return status;
    FOR_EACH_MODULE (module, context) {
        bool searched = only ? module == only : module->sharing != BERTH_MODULE_SHARED;
        if (searched && is_usable(module_real(module)) &&
            (*address = module_symbol(module_real(module), symbol, NULL)))
            return BERTH_OK;
    }
    return fail(BERTH_NOT_FOUND, "%s exports no symbol %s",
                only ? path_for_people(module_path(only)) : "the context", symbol);
}

static berth_status admit_for_handle(berth_context *reference, bool has_arguments,
                                     berth_handle *out) {
    if (out)
        *out = 0;
    return has_arguments && out
               ? context_admit(reference)
               : fail(BERTH_INVALID, "a handle was asked for with a NULL argument");
}

berth_status berth_context_symbol(berth_context *reference, const char *module, const char *symbol,
                                  berth_handle *out) {
    berth_status status = admit_for_handle(reference, symbol, out);
    if (status)
        return status;
    void *address = NULL;
    status = find_symbol(reference->context, module, symbol, &address);
    if (!status)
        status = handle_create(reference->context, address, NULL, strdup(symbol), out);
    context_leave(reference->context);
    return status;
}

struct making {
    void *factory;
    void *value; /* the argument, then the object */
};

static void make_object(void *argument) {
    struct making *making = argument;
    making->value = ((void *(*)(void *))as_function(making->factory))(making->value);
}

static berth_status create_object(struct context *context, const char *factory,
                                  struct making *making, void *destroy, berth_handle *out) {
    void (*release)(void *) = (void (*)(void *))as_function(destroy);
    if (!guarded(context, make_object, making))
        return fail(BERTH_EXITED, "%s called exit(%d)", factory, this_thread.ending.code);
    if (!making->value)
        return fail(BERTH_BAD_MODULE, "%s returned NULL", factory);
    berth_status status =
        handle_create(context, making->value, release, text_format("object from %s", factory), out);
    if (status)
        guarded(context, release, making->value);
    return status;
}

berth_status berth_context_object(berth_context *reference, const char *module, const char *factory,
                                  const char *destroy, void *argument, berth_handle *out) {
    berth_status status = admit_for_handle(reference, factory && destroy, out);
    if (status)
        return status;
    struct context *context = reference->context;
    struct making making = {.value = argument};
    void *destructor = NULL;
    status = find_symbol(context, module, factory, &making.factory);
    status = status ? status : find_symbol(context, module, destroy, &destructor);
    status = status ? status : create_object(context, factory, &making, destructor, out);
    context_leave(context);
    return status;
}

berth_status berth_context_resource(berth_context *reference, void *resource,
                                    void (*release)(void *resource), berth_handle *out) {
    if (!reference && resource && out)
        return handle_create(NULL, resource, release, strdup("resource"), out);
    berth_status status = admit_for_handle(reference, resource, out);
    if (status)
        return status;
    status = handle_create(reference->context, resource, release, strdup("resource"), out);
    context_leave(reference->context);
    return status;
}

static bool reaches(const struct context *context, uintptr_t address) {
    FOR_EACH_MODULE (module, context)
        if (module_contains(module_real(module), address))
            return true;
    return false;
}

berth_status berth_context_address(berth_context *reference, const void *address,
                                   berth_handle *out) {
    berth_status status = admit_for_handle(reference, address, out);
    if (status)
        return status;
    struct context *context = reference->context;
    if (reaches(context, (uintptr_t)address))
        status = handle_create(context, (void *)address, NULL, text_format("%p", address), out);
    else
        status = fail(BERTH_NOT_FOUND, "%p is not in the context's code or static data", address);
    context_leave(context);
    return status;
}

static berth_status check_import_locked(const struct context *context, const struct module *alias) {
    const char *soname = alias->target->object ? module_elf(alias->target)->soname : NULL;
    const char *name = soname && context_find_module(context, soname) ? soname : alias->name;
    bool taken = context_find_module(context, name);
    FOR_EACH_MODULE (module, context)
        taken |= module_real(module) == alias->target;
    if (taken)
        return fail(BERTH_EXISTS, "the context already has a module %s", name);
    return context->module_count < MAX_MODULES
               ? BERTH_OK
               : fail(BERTH_LIMIT, "over the limit of %d modules in a context", MAX_MODULES);
}

static berth_status import(struct context *context, struct context *provider, struct module *from) {
    if (!is_usable(module_real(from)))
        return fail(BERTH_NOT_FOUND, "%s is not constructed yet", from->name);
    struct module *alias = module_new(context, from->name, BERTH_MODULE_IMPORTED);
    struct batch *batch = calloc(1, sizeof *batch);
    lock();
    berth_status status =
        alias && batch && list_reserve(&context->host_loads, 1) ? BERTH_OK : fail_memory();
    if (!status) {
        alias->target = module_real(from);
        status = check_import_locked(context, alias);
    }
    status = status ? status : context_depend_locked(context, provider, holds_as_importer);
    if (!status) {
        context_add_batch_locked(context, batch, &(struct list){(void *[]){alias}, 1, 1});
        list_push(&context->host_loads, alias);
    }
    unlock();
    if (status) {
        free(alias);
        free(batch);
    }
    return status;
}

berth_status berth_context_import(berth_context *reference, berth_context *provider,
                                  const char *module) {
    if (!reference || !provider || !module)
        return fail(BERTH_INVALID, "berth_context_import was given a NULL argument");
    if (reference->context == provider->context)
        return fail(BERTH_CYCLE, "that would be a cycle: a context cannot import from itself");
    berth_status status = context_admit(reference);
    if (status)
        return status;
    if ((status = context_admit(provider)) == BERTH_OK) {
        struct module *from = NULL;
        status = context_require_module(provider->context, module, &from);
        status = status ? status : import(reference->context, provider->context, from);
        context_leave(provider->context);
    }
    context_leave(reference->context);
    return status;
}
