/* The public functions that give handles for a context's symbols, objects and addresses. */
#include "base/error.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/text.h"
#include "berth.h"
#include "contain/libc/copy.h"
#include "context/construction.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/handle.h"
#include "context/modules.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "image/module.h"
#include "run/launch.h"
#include "run/served.h"

#include <string.h>

/* Turns an address in the host's libc into the same symbol in a contained context's own libc.
 * Otherwise the host would get a free() that does not know the context's blocks. */
static void *in_own_libc(const struct context *context, const char *symbol, void *address) {
    void *own = address == host_symbol(symbol, NULL) || is_in_system_library((uintptr_t)address)
                    ? libc_symbol(context->libc, symbol, NULL)
                    : NULL;
    return own ? own : address;
}

/* Looks in the module `name`, or for NULL in each that is not shared. The module that has the
 * symbol is pinned, so that a dlclose in the context cannot unmap what the host points at. */
static berth_status find_native(struct context *context, const char *name, const char *symbol,
                                void **address) {
    struct module *only = NULL;
    modules_begin_reading(context);
    berth_status status = name ? context_require_module(context, name, &only) : BERTH_OK;
    for (struct module *module = context->modules.first; module && !status && !*address;
         module = module->next) {
        bool searched = only ? module == only : module->sharing != BERTH_MODULE_SHARED;
        if (searched && module_is_usable(module_real(module)) &&
            (*address = module_symbol(module_real(module), symbol, NULL)) && !module->pinned)
            module->pinned = true;
    }
    if (!status && !*address && only)
        status = fail(BERTH_NOT_FOUND, "%s exports no symbol %s",
                      path_for_people(module_path(only)), symbol);
    if (!status && only && context->containment && only->sharing == BERTH_MODULE_SHARED)
        *address = in_own_libc(context, symbol, *address);
    modules_end_reading(context);
    return status;
}

struct found {
    void *address;
    bool is_served; /* by a loader, from a library that is not native */
};

/* Libraries that loaders serve are searched first. The native modules in such a context are most
 * likely those libraries' own dependencies. */
static berth_status find_symbol(struct context *context, const char *name, const char *symbol,
                                struct found *found) {
    struct launch *only = name ? served_library(context, name) : NULL;
    *found = (struct found){0};
    berth_status status =
        only || !name ? served_symbol(context, only, symbol, &found->address) : BERTH_OK;
    found->is_served = found->address != NULL;
    if (!status && !only && !found->address)
        status = find_native(context, name, symbol, &found->address);
    if (!status && !found->address)
        status = fail(BERTH_NOT_FOUND, "%s exports no symbol %s",
                      only ? path_for_people(only->public.path) : "the context", symbol);
    return status;
}

/* Clears *out and checks the arguments. After a success the caller must call context_leave. */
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
    struct found found;
    status = find_symbol(reference->context, module, symbol, &found);
    if (!status)
        status = handle_create(reference->context, found.address, NULL, strdup(symbol), out);
    if (!status && found.is_served)
        handle_set_foreign(*out);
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
        return ending_fail(context, last_ending(), factory);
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
    struct found maker;
    struct found destructor;
    status = find_symbol(context, module, factory, &maker);
    status = status ? status : find_symbol(context, module, destroy, &destructor);
    if (!status)
        status = create_object(context, factory, &(struct making){maker.address, argument},
                               destructor.address, out);
    if (!status && maker.is_served)
        handle_set_foreign(*out);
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

/* Whether the address lies in the context's own libc or in one of its modules. Such a module is
 * pinned, as in find_native. */
static bool pin_module_at(const struct context *context, uintptr_t address) {
    bool found = context->libc && address - context->libc->base < context->libc_size;
    modules_begin_reading(context);
    FOR_EACH_MODULE (module, context)
        if (module_contains(module_real(module), address)) {
            module->pinned = true;
            found = true;
        }
    modules_end_reading(context);
    return found;
}

berth_status berth_context_address(berth_context *reference, const void *address,
                                   berth_handle *out) {
    berth_status status = admit_for_handle(reference, address, out);
    if (status)
        return status;
    struct context *context = reference->context;
    if (pin_module_at(context, (uintptr_t)address))
        status = handle_create(context, (void *)address, NULL, text_format("%p", address), out);
    else
        status = fail(BERTH_NOT_FOUND, "%p is not in the context's code or static data", address);
    context_leave(context);
    return status;
}
