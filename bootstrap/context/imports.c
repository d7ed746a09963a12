/* An import links nothing. It adds an alias, a module whose `target` is the provider's, and pins
 * the target so that no dlclose can close it. */
#include "imports.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "construction.h"
#include "context.h"
#include "holds.h"
#include "image/module.h"
#include "modules.h"

#include <stdlib.h>

static berth_status check_import_locked(const struct context *context, const struct module *alias) {
    const char *soname = alias->target->object ? module_elf(alias->target)->soname : NULL;
    const char *name = soname && context_find_module(context, soname) ? soname : alias->name;
    bool taken = context_find_module(context, name);
    FOR_EACH_MODULE (module, context)
        taken |= module_real(module) == alias->target;
    if (taken)
        return fail(BERTH_EXISTS, "the context already has a module %s", name);
    return context->modules.count < MAX_MODULES
               ? BERTH_OK
               : fail(BERTH_LIMIT, "over the limit of %d modules in a context", MAX_MODULES);
}

static berth_status import(struct context *context, struct context *provider, struct module *from) {
    if (!module_is_usable(module_real(from)))
        return fail(BERTH_NOT_FOUND, "%s is not constructed yet", from->name);
    struct module *alias = module_new(context, from->name, BERTH_MODULE_IMPORTED);
    struct batch *batch = calloc(1, sizeof *batch);
    lock();
    berth_status status =
        alias && batch && list_reserve(&context->modules.host_loads, 1) ? BERTH_OK : fail_memory();
    if (!status) {
        alias->target = module_real(from);
        status = check_import_locked(context, alias);
    }
    status = status ? status : context_depend_locked(context, provider, HOLD_IMPORTER);
    if (!status) {
        context_add_batch_locked(context, batch, &(struct list){(void *[]){alias}, 1, 1});
        list_push(&context->modules.host_loads, alias);
        alias->target->pinned = true;
    }
    unlock();
    if (status) {
        free(alias);
        free(batch);
    }
    return status;
}

berth_status context_import(struct context *context, struct context *provider, const char *name) {
    if (context->containment || provider->containment)
        return fail(BERTH_INVALID,
                    "a contained context can neither import nor provide a module, since each side "
                    "would keep the other's memory; load the module into both");
    berth_status status = context_admit_code(provider);
    if (status)
        return status;
    struct module *from = NULL;
    modules_begin_reading(provider);
    status = context_require_module(provider, name, &from);
    status = status ? status : import(context, provider, from);
    modules_end_reading(provider);
    context_leave(provider);
    return status;
}
